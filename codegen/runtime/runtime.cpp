// The C interface of a generated library. This is compiled to bitcode for each target when nncc is
// built, and nncc puts the model's name in place of nncc_model.

#include "codegen/runtime/arguments.h"
#include "codegen/runtime/available_threads.h"
#include "codegen/runtime/executor.h"
#include "codegen/runtime/private.h"

using namespace nncc::runtime;

struct nncc_model_context {
  Executor executor;
  int32_t helpers = 0;
  /// Null if the caller supplied the workspace.
  char* mapping = nullptr;
  size_t mapping_bytes = 0;
  Message error;
};
static_assert(sizeof(nncc_model_context) <= kContextBytes);

namespace {

const Description& model() { return nncc_model_private_description; }
const nncc_network_info& info() { return *static_cast<const nncc_network_info*>(model().info); }

int32_t choose_threads(const nncc_model_options& options) {
  bool has_parallel_call = false;
  for (intptr_t i = 0; i < model().call_count; ++i) {
    has_parallel_call = has_parallel_call || model().calls[i].grain < model().calls[i].tasks;
  }
  if (!has_parallel_call) return 1;
  if (options.threads > 0) return options.threads < kMostThreads ? options.threads : kMostThreads;
  return options.workspace != nullptr ? 1 : available_threads();
}

nncc_model_context* lay_out(char* workspace, int32_t threads) {
  char* next = system::align_up(workspace, kLineBytes);
  const auto take = [&](int64_t bytes) { return (next += bytes) - bytes; };
  auto* context = reinterpret_cast<nncc_model_context*>(take(kContextBytes));
  *context = {};
  Executor& executor = context->executor;
  executor.threads = threads;
  executor.bases = reinterpret_cast<char**>(take(bases_bytes(port_count(info()))));
  executor.slots = reinterpret_cast<Slot*>(take(threads * kSlotBytes));
  executor.bases[kWeightsBase] = const_cast<char*>(model().weights);
  executor.bases[kArenaBase] = take(model().arena_bytes);
  executor.scratch = next;
  executor.scratch_bytes = model().scratch_bytes;
  return context;
}

nncc_model_context* allocate_context(int32_t threads) {
  int64_t bytes = shared_workspace_bytes(port_count(info()), model().arena_bytes) +
                  threads * thread_workspace_bytes(model().scratch_bytes);
  const bool is_large = deserves_huge_pages(bytes);
  if (is_large) bytes = (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  const size_t mapping_bytes = is_large ? bytes + kHugePageBytes : bytes;
  char* const mapping = system::map_pages(mapping_bytes);
  if (mapping == nullptr) return nullptr;
  char* const start = is_large ? system::align_up(mapping, kHugePageBytes) : mapping;
  if (is_large) system::ask_for_huge_pages(start, bytes);
  nncc_model_context* context = lay_out(start, threads);
  context->mapping = mapping;
  context->mapping_bytes = mapping_bytes;
  return context;
}

bool start_helpers(nncc_model_context& context, int32_t spin_microseconds) {
  Executor& executor = context.executor;
  const int64_t spin = spin_microseconds < 0 ? kDefaultSpinMicroseconds : spin_microseconds;
  executor.pool.set_up(Executor::work, &executor, spin * 1000);
  for (; context.helpers + 1 < executor.threads; ++context.helpers) {
    if (!executor.pool.start(executor.slots[context.helpers + 1].helper, context.helpers + 1))
      return false;
  }
  return true;
}

void set_ports(nncc_model_context& context, void* const* ports) {
  for (int32_t port = 0; port < port_count(info()); ++port) {
    context.executor.bases[kFirstPortBase + port] = static_cast<char*>(ports[port]);
  }
}

nncc_status run_program(nncc_model_context& context) {
  char* const* bases = context.executor.bases;
  if (const nncc_status status = check_pointers(info(), bases + kFirstPortBase, context.error))
    return status;
  const KernelFloatScope float_scope;
  for (intptr_t i = 0; i < model().call_count; ++i) context.executor.execute(model().calls[i]);
  for (intptr_t i = 0; i < model().assertion_count; ++i) {
    const Assertion& assertion = model().assertions[i];
    if (bases[assertion.condition.base][assertion.condition.offset] != 0) continue;
    context.error << assertion.message;
    return NNCC_ERROR_RANGE;
  }
  return NNCC_OK;
}

}  // namespace

nncc_status nncc_model_create(const nncc_model_options* options, nncc_model_context** context) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  *context = nullptr;
  static constexpr nncc_model_options kDefaults = NNCC_MODEL_OPTIONS_INIT;
  if (options == nullptr) options = &kDefaults;
  if (options->size < sizeof(nncc_model_options) || options->threads < 0)
    return NNCC_ERROR_ARGUMENT;
  if (!cpu_has(model().required_cpu_bits)) return NNCC_ERROR_CPU;

  const int32_t threads = choose_threads(*options);
  nncc_model_context* const created = options->workspace != nullptr
                                          ? lay_out(static_cast<char*>(options->workspace), threads)
                                          : allocate_context(threads);
  if (created == nullptr) return NNCC_ERROR_MEMORY;
  created->executor.parallel_for = options->parallel_for;
  created->executor.users_pool = options->pool;
  if (options->parallel_for == nullptr && threads > 1 &&
      !start_helpers(*created, options->spin_microseconds)) {
    nncc_model_destroy(created);
    return NNCC_ERROR_THREADS;
  }
  *context = created;
  return NNCC_OK;
}

void nncc_model_destroy(nncc_model_context* context) {
  if (context == nullptr) return;
  Executor& executor = context->executor;
  executor.pool.stop();
  for (int32_t i = 1; i <= context->helpers; ++i) executor.pool.join(executor.slots[i].helper);
  if (context->mapping != nullptr) munmap(context->mapping, context->mapping_bytes);
}

nncc_status nncc_model_run_tensors(nncc_model_context* context, const nncc_tensor* inputs,
                                   size_t input_count, nncc_tensor* outputs, size_t output_count) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  Message& error = context->error.truncate(0);
  const auto given_inputs = static_cast<int64_t>(inputs != nullptr ? input_count : 0);
  const auto given_outputs = static_cast<int64_t>(outputs != nullptr ? output_count : 0);
  if (given_inputs != info().input_count || given_outputs != info().output_count) {
    error << "the call has " << given_inputs << " inputs and " << given_outputs
          << " outputs, but the model has " << int64_t{info().input_count} << " and "
          << int64_t{info().output_count};
    return NNCC_ERROR_ARGUMENT;
  }
  for (int32_t port = 0; port < given_inputs + given_outputs; ++port) {
    const nncc_tensor& tensor = port < given_inputs ? inputs[port] : outputs[port - given_inputs];
    if (const nncc_status status = check_tensor(info(), port, tensor, error)) return status;
    context->executor.bases[kFirstPortBase + port] = static_cast<char*>(tensor.data);
  }
  return run_program(*context);
}

const char* nncc_model_error(const nncc_model_context* context) {
  return context != nullptr ? context->error.c_str() : "the context is NULL";
}

const char* nncc_model_status_string(nncc_status status) {
  switch (status) {
    case NNCC_OK:
      return "no error";
    case NNCC_ERROR_ARGUMENT:
      return "an argument or option is invalid";
    case NNCC_ERROR_CPU:
      return model().missing_cpu_message;
    case NNCC_ERROR_MEMORY:
      return "out of memory";
    case NNCC_ERROR_THREADS:
      return "a thread could not be started";
    case NNCC_ERROR_TYPE:
      return "a tensor has the wrong element type";
    case NNCC_ERROR_SHAPE:
      return "a tensor has the wrong shape";
    case NNCC_ERROR_RANGE:
      return "a value is out of range";
    default:
      return "unknown status";
  }
}

const nncc_network_info* nncc_model_info() { return &info(); }

nncc_status nncc_model_private_run(nncc_model_context* context, void* const* ports) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  context->error.truncate(0);
  set_ports(*context, ports);
  return run_program(*context);
}

void nncc_model_private_step(nncc_model_context* context, void* const* ports, intptr_t call) {
  set_ports(*context, ports);
  const KernelFloatScope float_scope;
  context->executor.execute(model().calls[call]);
}

char* nncc_model_private_arena(const nncc_model_context* context) {
  return context->executor.bases[kArenaBase];
}

int32_t nncc_model_private_threads(const nncc_model_context* context) {
  return context->executor.threads;
}
