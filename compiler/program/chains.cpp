#include "compiler/program/chains.h"

#include <algorithm>

namespace nncc {
namespace {

bool is_single_or_half(const Layout& layout) {
  return layout.dtype == DType::Float32 || layout.dtype == DType::Float16;
}

class Chainer {
 public:
  explicit Chainer(const Program& program)
      : program_(program), uses_(program.buffers.size()), writers_(program.buffers.size(), -1) {
    for (int64_t i = 0; i < std::ssize(program.kernels); ++i) {
      const Kernel& kernel = program.kernels[i];
      for (const View& operand : kernel.operands) ++uses_[operand.buffer];
      ++uses_[kernel.result.buffer];
      writers_[kernel.result.buffer] = i;
    }
    for (const Statement& statement : program.statements) {
      if (const auto* measure = statement.as<statement::Measure>()) ++uses_[measure->value.buffer];
    }
  }

  /// The kernels of the attention that ends with `last`, or none.
  Ints chain_to(int64_t last) const {
    if (!is_matmul(last)) return {};
    const int64_t middle = feeder_of(last);
    if (middle < 0) return {};
    const Workload& workload = program_.kernels[middle].workload;
    const auto* softmax = workload.anchor_as<op::Softmax>();
    if (softmax == nullptr || softmax->axis != workload.result.rank() - 1) return {};
    const int64_t first = feeder_of(middle);
    const bool is_chain = first >= 0 && first < middle && middle < last && is_matmul(first) &&
                          !workload.needs_denormals && program_.runs_straight(first, last);
    return is_chain ? Ints{first, middle, last} : Ints();
  }

 private:
  bool is_matmul(int64_t kernel) const {
    const Workload& workload = program_.kernels[kernel].workload;
    return workload.anchor_as<op::MatMul>() != nullptr &&
           is_single_or_half(workload.operands[0].layout) &&
           (workload.operands[1].is_constant
                ? workload.operands[1].layout.dtype == term_type(workload)
                : is_single_or_half(workload.operands[1].layout));
  }

  /// The kernel whose matrices are the first operand of `reader` and serve nothing else, or -1.
  int64_t feeder_of(int64_t reader) const {
    const View& read = program_.kernels[reader].operands[0];
    const Buffer& buffer = program_.buffers[read.buffer];
    if (buffer.home != Buffer::Home::Arena || uses_[read.buffer] != 2) return -1;
    const Layout& written = program_.kernels[writers_[read.buffer]].result.layout;
    const auto is_whole = [&](const Layout& layout) {
      return layout.rank() >= 2 && is_single_or_half(layout) && layout.is_dense() &&
             layout.count() == written.count();
    };
    const bool are_alike =
        is_whole(written) && is_whole(read.layout) && read.byte_offset == 0 &&
        std::ranges::equal(std::span(written.sizes).last(2), std::span(read.layout.sizes).last(2));
    // A matmul may also repeat its left matrices, for several right ones.
    const Layout& result = program_.kernels[reader].result.layout;
    const auto rows = [](const Layout& layout) {
      return element_count(layout.sizes, 0, layout.rank() - 1);
    };
    return are_alike && rows(result) == rows(written) ? writers_[read.buffer] : -1;
  }

  const Program& program_;
  Ints uses_;
  Ints writers_;
};

Kernel join(const Program& program, const Ints& links) {
  const Kernel& last = program.kernels[links.back()];
  Kernel chain{.workload = {.kind = Workload::Kind::Chain, .result = last.result.layout},
               .result = last.result,
               .value = last.value,
               .is_in_loop = last.is_in_loop};
  for (const int64_t index : links) {
    const Kernel& link = program.kernels[index];
    for (size_t i = index == links[0] ? 0 : 1; i < link.operands.size(); ++i) {
      chain.operands.push_back(link.operands[i]);
      chain.workload.operands.push_back(link.workload.operands[i]);
    }
    chain.workload.links.push_back(link.workload);
    chain.workload.can_overflow |= link.workload.can_overflow;
    merge_sources(chain.sources, link.sources);
  }
  chain.workload.anchor_operands = std::ssize(chain.operands);
  return chain;
}

}  // namespace

void chain_attention(Program& program) {
  const Chainer chainer(program);
  std::vector<Kernel> kernels = program.kernels;
  std::vector<bool> joined(kernels.size());
  for (int64_t last = 0; last < std::ssize(kernels); ++last) {
    const Ints links = chainer.chain_to(last);
    // The end of one chain cannot start another.
    if (links.empty() || kernels[links[0]].workload.is_chain()) continue;
    joined[links[0]] = joined[links[1]] = true;
    kernels[last] = join(program, links);
  }
  program.kernels = std::move(kernels);
  program.remove_kernels(joined);
}

}  // namespace nncc
