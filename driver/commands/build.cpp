#include "codegen/library/library.h"
#include "compiler/support/text.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/table.h"
#include "frontends/model.h"

namespace nncc {

ExitStatus build_command(const Options& options) {
  const Compilation compilation = compile(import_model(options.model, options.import), options);
  const ScheduledProgram& scheduled = compilation.scheduled;
  const LibraryFiles files =
      write_library(scheduled, compilation.objects, options.name, options.output_folder);

  const Target& target = options.target;
  const auto sized = [](const Path& path) {
    return fmt::format("{} ({})", printable(path.string()), format_bytes(size_of_file(path)));
  };
  const int64_t one_thread = scheduled.workspace_bytes(1);
  print_table(
      {{"target", fmt::format("{}, {}", target.cpu, target.triple)},
       {"library", sized(files.archive)},
       {"header", sized(files.header)},
       {"manifest", sized(files.manifest)},
       {"workspace", fmt::format("{}, and {} for each further thread", format_bytes(one_thread),
                                 format_bytes(scheduled.workspace_bytes(2) - one_thread))},
       {"link", fmt::format("{} app.c -I {} {} -lm -pthread",
                            target.is_host_architecture()
                                ? "cc"
                                : fmt::format("{}-linux-gnu-gcc", target.architecture_name()),
                            shell_word(options.output_folder.string()),
                            shell_word(files.archive.string()))}},
      "<<");
  return ExitStatus::Done;
}

}  // namespace nncc
