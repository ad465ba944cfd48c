// The program that `run`, `bench` and `verify` link a model's objects into. It does as nncc tells
// it on standard input, and ends when that does.

#include "codegen/runner/protocol.h"
#include "codegen/runtime/arguments.h"
#include "codegen/runtime/private.h"
#include "codegen/runtime/system.h"

namespace {

using namespace nncc::runner;
using namespace nncc::runtime;

bool transfer(system::Syscall call, long file, const void* data, int64_t length) {
  for (int64_t done = 0; done < length;) {
    const long count = syscall(call, file, static_cast<const char*>(data) + done,
                               static_cast<long>(length - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool receive(void* data, int64_t length) { return transfer(system::kRead, 0, data, length); }
void send(const void* data, int64_t length) { transfer(system::kWrite, 1, data, length); }
void send(int64_t number) { send(&number, sizeof(number)); }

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
  bool serve(const Request& request) {
    const auto [first, second, third] = request.arguments;
    switch (static_cast<Command>(request.command)) {
      case Command::Open: {
        const nncc_status status = open(static_cast<int32_t>(first), static_cast<Guards>(second));
        send_status(status, nncc_model_status_string(status));
        send(status == NNCC_OK ? nncc_model_private_threads(context_) : 0);
        return true;
      }
      case Command::Write:
        return receive(base(first) + second, third);
      case Command::Read:
        send(base(first) + second, third);
        return true;
      case Command::Run: {
        const nncc_status status = nncc_model_private_run(context_, ports_);
        send_status(status, nncc_model_error(context_));
        return true;
      }
      case Command::Step:
        return time_each(second - first, [&, from = first](int64_t i) {
          nncc_model_private_step(context_, ports_, from + i);
        });
      case Command::Time:
        return time_each(first, [&](int64_t) { nncc_model_private_run(context_, ports_); });
    }
    return false;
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
    if (guards != Guards::None) {
      const Description& model = nncc_model_private_description;
      options.workspace =
          allocate(shared_workspace_bytes(port_count(info), model.arena_bytes) +
                       (threads > 0 ? threads : 1) * thread_workspace_bytes(model.scratch_bytes),
                   guards);
    }
    return nncc_model_create(&options, &context_);
  }

  char* base(int64_t index) const {
    if (index == kWeightsBase) return const_cast<char*>(nncc_model_private_description.weights);
    return index == kArenaBase ? nncc_model_private_arena(context_)
                               : static_cast<char*>(ports_[index - kFirstPortBase]);
  }

  /// Answers only at the end, so that nncc does not wake up in the middle of a measurement.
  template <typename Action>
  static bool time_each(int64_t count, const Action& action) {
    const size_t bytes = (count + 1) * sizeof(int64_t);
    auto* const times = reinterpret_cast<int64_t*>(system::map_pages(bytes));
    if (times == nullptr) return false;
    times[0] = 0;
    int64_t start = system::now_in_nanoseconds();
    for (int64_t i = 0; i < count; ++i) {
      action(i);
      times[i] = system::now_in_nanoseconds() - start;
      start += times[i];
    }
    send(times, count * static_cast<int64_t>(sizeof(int64_t)));
    return munmap(times, bytes) == 0;
  }

  nncc_model_context* context_ = nullptr;
  void** ports_ = nullptr;
};

}  // namespace

extern "C" int serve_requests() {
  Session session;
  for (Request request; receive(&request, sizeof(request));) {
    if (!session.serve(request)) return 1;
  }
  return 0;
}
