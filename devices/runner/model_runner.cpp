// The program that `run`, `bench` and `verify` link a model's objects into.

#include "devices/runner/crew.h"
#include "devices/runner/server.h"
#include "runtime/arguments.h"
#include "runtime/private.h"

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

struct Mapping {
  char* start = nullptr;
  size_t bytes = 0;
};

/// What it gives takes the place of `last`, if that is not null.
char* allocate(size_t bytes, Guards guards, Mapping* last = nullptr) {
  constexpr size_t kLargestPage = size_t{64} << 10U;
  const size_t rounded = (bytes + kLargestPage - 1) / kLargestPage * kLargestPage;
  if (last != nullptr && last->start != nullptr) system::unmap_pages(last->start, last->bytes);
  char* const mapping = system::map_pages(rounded + 3 * kLargestPage);
  if (last != nullptr) *last = {mapping, rounded + 3 * kLargestPage};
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
                                  : static_cast<char*>(ports_[index - kFirstPortBase].data);
  }

  bool serve(const Request& request) {
    const auto [first, second, third] = request.arguments;
    switch (static_cast<Command>(request.command)) {
      case Command::MapWeights:
        weights_file_ = allocate(nncc_model_private_description.weights_file_bytes, Guards::None);
        return weights_file_ != nullptr;
      case Command::Open: {
        const nncc_status status = open(static_cast<int32_t>(first), static_cast<Guards>(second),
                                        static_cast<Sharing>(third));
        send_status(status, nncc_model_status_string(status));
        send(status == NNCC_OK ? nncc_model_private_threads(context_) : 0);
        return true;
      }
      case Command::Place:
        return place(ports_[first], second, mappings_[first]);
      case Command::Run:
        return answer(run());
      case Command::Begin:
        return answer(nncc_model_private_begin(context_, ports_));
      case Command::Advance: {
        nncc_status status = NNCC_OK;
        send(nncc_model_private_advance(context_, &status));
        return answer(status);
      }
      case Command::Time:
        return time_runs(first);
      case Command::Profile:
        return profile();
      case Command::Tally:
        send(crew_.calls_shared_by_all());
        return true;
      default:
        return false;
    }
  }

 private:
  nncc_status open(int32_t threads, Guards guards, Sharing sharing) {
    nncc_model_destroy(context_);
    context_ = nullptr;
    crew_.stop();
    crew_ = {};
    const nncc_network_info& info = *nncc_model_info();
    guards_ = guards;
    ports_ = reinterpret_cast<nncc_tensor*>(
        allocate(port_count(info) * sizeof(nncc_tensor), Guards::None));
    mappings_ =
        reinterpret_cast<Mapping*>(allocate(port_count(info) * sizeof(Mapping), Guards::None));
    if (ports_ == nullptr || mappings_ == nullptr) return NNCC_ERROR_MEMORY;
    for (int32_t port = 0; port < port_count(info); ++port) {
      ports_[port].dtype = port_info(info, port).dtype;
      ports_[port].rank = port_info(info, port).rank;
    }
    nncc_model_options options = NNCC_MODEL_OPTIONS_INIT;
    options.threads = threads;
    options.weights = weights_file_;
    options.weights_bytes = nncc_model_private_description.weights_file_bytes;
    if (sharing == Sharing::Crew) {
      if (!crew_.start(threads)) return NNCC_ERROR_THREADS;
      options.parallel_for = Crew::parallel_for;
      options.pool = &crew_;
    }
    if (guards != Guards::None) {
      const Description& model = nncc_model_private_description;
      options.workspace =
          allocate(shared_workspace_bytes(model.base_count, model.size_count, model.arena_bytes) +
                       (threads > 0 ? threads : 1) * thread_workspace_bytes(model.scratch_bytes),
                   guards);
    }
    return nncc_model_create(&options, &context_);
  }

  bool answer(nncc_status status) const {
    send_status(status, nncc_model_error(context_));
    return true;
  }

  bool place(nncc_tensor& tensor, int64_t bytes, Mapping& mapping) const {
    if (!receive(tensor.shape, sizeof(tensor.shape))) return false;
    tensor.data = allocate(bytes, guards_, &mapping);
    tensor.capacity = bytes;
    const nncc_status status = tensor.data != nullptr ? NNCC_OK : NNCC_ERROR_MEMORY;
    send_status(status, nncc_model_status_string(status));
    return true;
  }

  nncc_status run() const {
    const nncc_network_info& info = *nncc_model_info();
    return nncc_model_run_tensors(context_, ports_, info.input_count, ports_ + info.input_count,
                                  info.output_count);
  }

  /// State that grows would make each timed run longer than the last, so its sizes are put back.
  class SavedSizes {
   public:
    explicit SavedSizes(const Session& session)
        : table_(session.base(kSizesBase)), saved_(nncc_model_private_description.size_count) {
      __builtin_memcpy(saved_.data(), table_, bytes());
    }
    void restore() const { __builtin_memcpy(table_, saved_.data(), bytes()); }

   private:
    static size_t bytes() { return nncc_model_private_description.size_count * sizeof(int64_t); }

    char* table_;
    Array<int64_t> saved_;
  };

  bool time_runs(int64_t count) const {
    const SavedSizes sizes(*this);
    Stopwatch watch(count);
    if (!watch.is_ready()) return false;
    for (int64_t i = 0; i < count; ++i) {
      watch.start();
      run();
      watch.lap();
      sizes.restore();
    }
    watch.send_times();
    return true;
  }

  bool profile() const {
    const SavedSizes sizes(*this);
    const int64_t calls = nncc_model_private_description.variants[0].call_count;
    const Array<int64_t> times(calls);
    if (times.data() == nullptr) return false;
    __builtin_memset(times.data(), 0, calls * sizeof(int64_t));
    nncc_status status = nncc_model_private_begin(context_, ports_);
    int64_t last = system::now_in_nanoseconds();
    for (intptr_t call = 0;
         status == NNCC_OK && (call = nncc_model_private_advance(context_, &status)) >= 0;) {
      const int64_t now = system::now_in_nanoseconds();
      times.data()[call] += now - last;
      last = now;
    }
    sizes.restore();
    send(times.data(), calls * static_cast<int64_t>(sizeof(int64_t)));
    return true;
  }

  Crew crew_;
  nncc_model_context* context_ = nullptr;
  nncc_tensor* ports_ = nullptr;
  Mapping* mappings_ = nullptr;
  Guards guards_ = Guards::None;
  char* weights_file_ = nullptr;
};

}  // namespace

extern "C" int serve_requests() {
  // Static, since a crew uses it until the process has ended.
  static Session session;
  return serve_until_end(session);
}
