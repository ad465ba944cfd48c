#include "support/outputs.h"

#include <cerrno>
#include <cstring>

#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const OutputFile& output, std::string_view reason) {
  throw UserError(
      fmt::format("will not write over {}: {}", in_quotes(output.path.string()), reason),
      output.hint);
}

/// Without links, as far as it exists.
Path resolved(const Path& path) {
  std::error_code error;
  const Path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

void check_is_no_input(const OutputFile& output) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(output.path, ignored);
  for (const Path& input : files_read()) {
    if (fs::equivalent(input, output.path, ignored)) {
      refuse(output, input.lexically_normal() == output.path.lexically_normal()
                         ? "this command reads it"
                         : "this command reads it, as " + in_quotes(input.string()));
    }
    if (is_folder && resolved(input).string().starts_with((resolved(output.path) / "").string()))
      refuse(output, fmt::format("this command reads {} in it", in_quotes(input.string())));
  }
}

void check_output(const OutputFile& output) {
  std::error_code ignored;
  if (!fs::exists(output.path, ignored) || fs::is_other(output.path, ignored)) return;
  const bool is_of_its_kind =
      fs::is_empty(output.path, ignored) || output.kind.matches(output.path);
  if (!is_of_its_kind && fs::is_directory(output.path, ignored))
    refuse(output, "it is a folder, and not " + output.kind.description);
  check_is_no_input(output);
  if (!is_of_its_kind) refuse(output, "it is not " + output.kind.description);
}

}  // namespace

FileKind FileKind::starting_with(std::string start, std::string description) {
  return {std::move(description), [start = std::move(start)](const Path& path) {
            return peek_at_file(path, std::ssize(start)) == start;
          }};
}

void check_outputs(const std::vector<OutputFile>& outputs) {
  std::set<Path> places;
  for (const OutputFile& output : outputs) {
    check_output(output);
    std::error_code ignored;
    if (!fs::is_other(output.path, ignored) && !places.insert(resolved(output.path)).second)
      refuse(output, "this command writes another of its files there");
  }
}

void write_output(const OutputFile& output, std::string_view contents) {
  check_output(output);
  // Renaming would replace a link, or a device such as /dev/stdout, instead of writing to it.
  const Path& path = output.path;
  std::error_code error;
  const Path target = fs::is_symlink(path, error) ? fs::canonical(path, error) : fs::absolute(path);
  if (target.empty() || fs::is_other(target, error)) return write_file(path, contents);
  const TemporaryDirectory staging(target.parent_path());
  if (!try_to_write(staging / target.filename(), contents)) {
    const int reason = errno;
    fail("cannot write {}: {}", in_quotes(path.string()), std::strerror(reason));
  }
  staging.publish({target});
}

void publish_outputs(const TemporaryDirectory& staging, const std::vector<OutputFile>& outputs) {
  check_outputs(outputs);
  std::vector<Path> targets;
  for (const OutputFile& output : outputs) {
    std::error_code ignored;
    if (fs::is_other(fs::symlink_status(output.path, ignored)))
      refuse(output, "it is not " + output.kind.description);
    targets.push_back(output.path);
  }
  staging.publish(targets);
}

}  // namespace nncc
