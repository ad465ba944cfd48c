#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <list>

#include "runtime/interface.h"
#include "support/integers.h"
#include "tests/fuzz/fuzz.h"

namespace nncc::fuzz {
namespace {

/// The library is not instrumented, so its memory lies between pages that fault.
class Guarded {
 public:
  explicit Guarded(size_t bytes)
      : length_(round_up(static_cast<int64_t>(bytes), kGuardBytes) + 2 * kGuardBytes),
        mapping_(static_cast<char*>(
            mmap(nullptr, length_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        start_(mapping_ + length_ - kGuardBytes - bytes) {
    mprotect(mapping_ + kGuardBytes, length_ - 2 * kGuardBytes, PROT_READ | PROT_WRITE);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(mapping_, length_); }

  char* data() const { return start_; }

 private:
  static constexpr int64_t kGuardBytes = 1 << 16;

  size_t length_;
  char* mapping_;
  char* start_;
};

template <typename Function>
Function* symbol(const char* name) {
  static void* const library = dlopen(std::getenv("NNCC_FUZZ_LIBRARY"), RTLD_NOW);
  void* const address = dlsym(library, name);
  ensure(library != nullptr && address != nullptr, "NNCC_FUZZ_LIBRARY is no library called net");
  return reinterpret_cast<Function*>(address);
}

}  // namespace

void read_shipped_weights(const Path& path) {
  const std::string content = read_file(path);
  const Guarded weights(content.size());
  content.copy(weights.data(), content.size());
  nncc_model_options options{.size = sizeof(options), .threads = 1};
  options.weights = weights.data();
  options.weights_bytes = content.size();
  // Or no changed byte would reach a kernel.
  options.skip_weights_checksum = 1;
  nncc_model_context* context = nullptr;
  const nncc_status created = symbol<decltype(nncc_model_create)>("net_create")(&options, &context);
  if (created == NNCC_ERROR_WEIGHTS) return;
  ensure(created == NNCC_OK, "a file of weights gives another status");

  const nncc_network_info& info = *symbol<decltype(nncc_model_info)>("net_info")();
  std::list<Guarded> memory;
  const auto allocate = [&](const nncc_tensor_info* const* ports, int32_t count) {
    std::vector<nncc_tensor> tensors;
    for (const nncc_tensor_info* port : std::span(ports, count)) {
      nncc_tensor& tensor = tensors.emplace_back();
      tensor.data = memory.emplace_back(port->bytes).data();
      tensor.capacity = port->bytes;
      tensor.dtype = port->dtype;
      tensor.rank = port->rank;
      std::copy_n(port->shape, port->rank, tensor.shape);
    }
    return tensors;
  };
  const std::vector<nncc_tensor> inputs = allocate(info.inputs, info.input_count);
  std::vector<nncc_tensor> outputs = allocate(info.outputs, info.output_count);
  const nncc_status ran = symbol<decltype(nncc_model_run_tensors)>("net_run_tensors")(
      context, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  ensure(ran == NNCC_OK || ran == NNCC_ERROR_RANGE, "a run gives another status");
  symbol<decltype(nncc_model_destroy)>("net_destroy")(context);
}

}  // namespace nncc::fuzz
