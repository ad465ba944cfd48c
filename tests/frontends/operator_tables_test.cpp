#include <cstdlib>

#include "frontends/onnx/operators.h"
#include "frontends/tensorflow/operators.h"
#include "support/files.h"
#include "support/text.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

template <typename Groups, typename Names>
std::string section(std::string_view title, const Groups& groups, Names names) {
  std::string text = fmt::format("\n## {}\n\n| Kind | Operators |\n|---|---|\n", title);
  for (const auto& [kind, operators] : groups) {
    std::set<std::string> sorted;
    for (const auto& row : operators) {
      for (const std::string& name : split(row.*names, " ")) sorted.insert(name);
    }
    sorted.erase("");
    if (sorted.empty()) continue;
    text += fmt::format("| {} | `{}` |\n", kind, fmt::join(sorted, "` `"));
  }
  return text;
}

TEST(OperatorTables, AreThoseOfTheImporters) {
  const std::string wanted =
      "# Operators\n\nThis page is made from the importers' own tables, by `./dev docs`. Limits "
      "are "
      "on the pages for\n[ONNX](onnx.md) and for [TensorFlow and TFLite](tensorflow.md).\n" +
      section("ONNX", onnx_import::operator_groups(), &onnx_import::Operator::name) +
      section("TensorFlow", tensorflow::operator_groups(), &tensorflow::Operator::names) +
      section("TFLite", tensorflow::operator_groups(), &tensorflow::Operator::lite_names);
  const Path page = Path(NNCC_SOURCE_FOLDER) / "docs" / "operators.md";
  if (std::getenv("NNCC_WRITE_DOCS") != nullptr) write_file(page, wanted);
  EXPECT_EQ(read_file(page), wanted) << "run ./dev docs";
}

}  // namespace
}  // namespace nncc::testing
