#include <regex>
#include <set>

#include "codegen/kernels/compile.h"
#include "codegen/target/resolve.h"
#include "compiler/ir/text.h"
#include "packaging/package.h"
#include "schedules/templates.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

std::set<std::string> matches_in(const std::string& text, const std::string& pattern) {
  const std::regex regex(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), regex, 1),
          std::sregex_token_iterator()};
}

TEST(SharedLibrary, OnWindowsExportsWhatItsHeaderDeclares) {
  const Target target = resolve_target({.triple = "x86_64-windows-gnu"});
  for (const std::string size : {"8", "n<1..8>"}) {
    const Graph graph =
        parse_graph(fmt::format("%x = input name=\"x\" type=float32[{}]\noutput \"y\" %x", size));
    const ScheduledProgram scheduled = schedule_program(
        make_program(graph), target,
        [&](const Workload& workload) { return default_plan(workload, target.model); });
    const Library library{"net", {{scheduled, compile_routines(scheduled.routines, target, {})}}};
    const TemporaryDirectory folder;
    const PackageFiles files =
        write_package({&library, 1}, Packaging::Shared, folder.path(), [](const PackageFiles&) {});
    const std::set<std::string> declared =
        matches_in(read_file(folder / files.header), R"(\n\w[\w ]* \*?(net_\w+)\()");
    EXPECT_TRUE(declared.contains("net_reset"));
    EXPECT_EQ(declared.contains("net_run"), size == "8");
    EXPECT_EQ(matches_in(read_file(folder / files.import_library), R"(__imp_(net_\w+))"), declared);
  }
}

}  // namespace
}  // namespace nncc::testing
