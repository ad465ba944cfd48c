#include "driver/report/structure.h"

#include <set>

#include "support/text.h"

namespace nncc {
namespace {

/// Text for within the quotes of a label, where Graphviz also reads HTML's entities.
std::string label_text(std::string_view text) {
  std::string label;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') label += '\\';
    label += c == '&' ? "&amp;" : std::string(1, c);
  }
  return label;
}

std::string kernel_label(const Kernel& kernel) {
  constexpr size_t kMostSources = 6;
  std::string label = label_text(summarize(kernel.workload));
  for (size_t i = 0; i < std::min(kMostSources, kernel.sources.size()); ++i)
    label += "\\n" + label_text(kernel.sources[i]);
  if (kernel.sources.size() > kMostSources)
    label += fmt::format("\\nand {} more", kernel.sources.size() - kMostSources);
  return label;
}

}  // namespace

std::vector<Vertex> data_flow(const Program& program) {
  const auto buffer_of = [&](Buffer::Home home, int64_t port) {
    return std::ranges::find_if(
               program.buffers,
               [&](const Buffer& buffer) { return buffer.home == home && buffer.port == port; }) -
           program.buffers.begin();
  };
  std::vector<Vertex> vertices;
  std::map<int64_t, Ints> writers;
  for (int64_t i = 0; i < std::ssize(program.inputs); ++i) {
    writers[buffer_of(Buffer::Home::Input, i)] = {i};
    vertices.push_back({Vertex::Kind::Input, i});
  }
  for (int64_t i = 0; i < std::ssize(program.kernels); ++i) {
    const Kernel& kernel = program.kernels[i];
    std::set<int64_t> producers;
    for (const View& operand : kernel.operands) {
      // Several kernels fill a concat, and this may read the part of just one.
      const Ints& all = writers[operand.buffer];
      const auto only = std::ranges::find_if(all, [&](int64_t writer) {
        return vertices[writer].kind == Vertex::Kind::Kernel &&
               program.kernels[vertices[writer].index].result == operand;
      });
      producers.insert(only != all.end() ? only : all.begin(), only != all.end() ? only + 1 : only);
    }
    writers[kernel.result.buffer].push_back(std::ssize(vertices));
    vertices.push_back({Vertex::Kind::Kernel, i, {producers.begin(), producers.end()}});
  }
  for (int64_t i = 0; i < std::ssize(program.outputs); ++i)
    vertices.push_back({Vertex::Kind::Output, i, writers[buffer_of(Buffer::Home::Output, i)]});
  return vertices;
}

std::string computing_type_of(const Kernel& kernel, const Plan& plan) {
  const Workload& workload = kernel.workload;
  const std::string_view stored = name_of(workload.result.dtype);
  if (workload.is_integer_product() ||
      std::ranges::any_of(workload.links, &Workload::is_integer_product))
    return "int8";
  if (plan.computes_in_halves) return "float16";
  const bool only_moves = !workload.can_overflow && workload.result.dtype == DType::Float16;
  return std::string(only_moves || !is_short_float(workload.result.dtype) ? stored : "float32");
}

std::string to_dot(const Program& program) {
  std::string text = "digraph model {\n  node [shape=box, fontname=\"sans-serif\", fontsize=10];\n";
  const std::vector<Vertex> vertices = data_flow(program);
  for (size_t i = 0; i < vertices.size(); ++i) {
    const auto& [kind, index, producers] = vertices[i];
    if (kind == Vertex::Kind::Kernel) {
      text += fmt::format("  n{} [label=\"{}\"];\n", i, kernel_label(program.kernels[index]));
    } else {
      const Port& port = (kind == Vertex::Kind::Input ? program.inputs : program.outputs)[index];
      text += fmt::format("  n{} [shape=ellipse, label=\"{}\\n{}\"];\n", i, label_text(port.name),
                          to_string(port.type));
    }
    for (const int64_t producer : producers) text += fmt::format("  n{} -> n{};\n", producer, i);
  }
  return text + "}\n";
}

}  // namespace nncc
