// The program that `run`, `bench` and `verify` link a model's objects into.

#include "codegen/runner/server.h"
#include "codegen/runtime/arguments.h"
#include "codegen/runtime/private.h"

namespace {

using namespace nncc::runner;
using namespace nncc::runtime;

void send_status(nncc_status status, const char* message) {
  int64_t length = 0;
  while (message[length] != '\0') ++length;
  send(status);
  send(length);
  send(message, length);
}

char* allocate(size_t bytes, Guards guards) {
  constexpr size_t kLargestPage = size_t{64} << 10U;
  const size_t rounded = (bytes + kLargestPage - 1) / kLargestPage * kLargestPage;
  char* const mapping = system::map_pages(rounded + 3 * kLargestPage);
  if (mapping == nullptr) return nullptr;
  char* const start = system::align_up(mapping, kLargestPage) + kLargestPage;
  if (guards == Guards::None) return start;
  __builtin_memset(start, 0xff, rounded);
  syscall(system::kMprotect, start - kLargestPage, kLargestPage, 0L);
  syscall(system::kMprotect, start + rounded, kLargestPage, 0L);
  return guards == Guards::Before ? start : start + rounded - bytes;
}

class Session {
 public:
  char* base(int64_t index) const {
    if (index == kWeightsBase) return weights_file_;
    return index < kFirstPortBase ? nncc_model_private_base(context_, static_cast<intptr_t>(index))
                                  : static_cast<char*>(ports_[index - kFirstPortBase]);
  }

  bool serve(const Request& request) {
    const auto [first, second, third] = request.arguments;
    switch (static_cast<Command>(request.command)) {
      case Command::MapWeights:
        weights_file_ = allocate(nncc_model_private_description.weights_file_bytes, Guards::None);
        return weights_file_ != nullptr;
      case Command::Open: {
        const nncc_status status = open(static_cast<int32_t>(first), static_cast<Guards>(second));
        send_status(status, nncc_model_status_string(status));
        send(status == NNCC_OK ? nncc_model_private_threads(context_) : 0);
        return true;
      }
      case Command::Run: {
        const nncc_status status = nncc_model_private_run(context_, ports_, nullptr);
        send_status(status, nncc_model_error(context_));
        return true;
      }
      case Command::Step:
        return time_each(second - first, [&, from = first](int64_t i) {
          nncc_model_private_step(context_, ports_, from + i);
        });
      case Command::Time:
        return time_each(first,
                         [&](int64_t) { nncc_model_private_run(context_, ports_, nullptr); });
      default:
        return false;
    }
  }

 private:
  nncc_status open(int32_t threads, Guards guards) {
    nncc_model_destroy(context_);
    const nncc_network_info& info = *nncc_model_info();
    ports_ = reinterpret_cast<void**>(allocate(port_count(info) * sizeof(void*), Guards::None));
    if (ports_ == nullptr) return NNCC_ERROR_MEMORY;
    for (int32_t port = 0; port < port_count(info); ++port) {
      ports_[port] = allocate(port_info(info, port).bytes, guards);
      if (ports_[port] == nullptr) return NNCC_ERROR_MEMORY;
    }
    nncc_model_options options = NNCC_MODEL_OPTIONS_INIT;
    options.threads = threads;
    options.weights = weights_file_;
    options.weights_bytes = nncc_model_private_description.weights_file_bytes;
    if (guards != Guards::None) {
      const Description& model = nncc_model_private_description;
      options.workspace =
          allocate(shared_workspace_bytes(port_count(info), model.arena_bytes) +
                       (threads > 0 ? threads : 1) * thread_workspace_bytes(model.scratch_bytes),
                   guards);
    }
    return nncc_model_create(&options, &context_);
  }

  template <typename Action>
  static bool time_each(int64_t count, const Action& action) {
    Stopwatch watch(count);
    if (!watch.is_ready()) return false;
    watch.start();
    for (int64_t i = 0; i < count; ++i) {
      action(i);
      watch.lap();
    }
    watch.send_times();
    return true;
  }

  nncc_model_context* context_ = nullptr;
  void** ports_ = nullptr;
  char* weights_file_ = nullptr;
};

}  // namespace

extern "C" int serve_requests() {
  Session session;
  return serve_until_end(session);
}
