// The C interface of a generated library. This is compiled to bitcode for each target when nncc is
// built, and nncc puts the model's name in place of nncc_model.

#include "codegen/runtime/arguments.h"
#include "codegen/runtime/executor.h"
#include "codegen/runtime/private.h"
#include "codegen/runtime/variants.h"

using namespace nncc::runtime;

struct nncc_model_context {
  Executor executor;
  const Variant* variant = nullptr;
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

int32_t choose_threads(const nncc_model_options& options, const Variant& variant) {
  bool has_parallel_call = false;
  for (intptr_t i = 0; i < variant.call_count; ++i)
    has_parallel_call = has_parallel_call || variant.calls[i].grain < variant.calls[i].tasks;
  if (!has_parallel_call) return 1;
  int64_t threads = options.threads;
  if (threads == 0) threads = options.workspace != nullptr ? 1 : system::preferred_threads();
  if (threads > 1 && options.parallel_for == nullptr) {
    // A thread without a core of its own would hold up each layer that it joins.
    const int64_t cpus = system::usable_cpus();
    if (cpus < threads) threads = cpus;
  }
  return static_cast<int32_t>(threads < kMostThreads ? threads : kMostThreads);
}

/// Null if the options do not have the weights that the library needs.
const char* find_weights(const nncc_model_options& options) {
  const auto* const file = static_cast<const char*>(options.weights);
  if (model().weights_file_bytes == 0) return file == nullptr ? model().weights : nullptr;
  // Only Armv7 faults on 64-bit elements at less, and Android aligns its assets to 4 bytes.
  constexpr uintptr_t kAlignment = sizeof(void*) == 4 ? 8 : 4;
  if (file == nullptr || reinterpret_cast<uintptr_t>(file) % kAlignment != 0 ||
      options.weights_bytes != model().weights_file_bytes)
    return nullptr;
  for (int64_t i = 0; i < kWeightsHeaderBytes; ++i) {
    if (file[i] != model().weights[i]) return nullptr;
  }
  return file + kWeightsHeaderBytes;
}

int32_t* row_padding(const nncc_model_context& context) {
  return reinterpret_cast<int32_t*>(context.executor.bases[kRowPaddingBase]);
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
  executor.bases[kRowPaddingBase] =
      reinterpret_cast<char*>(executor.bases + kFirstPortBase + port_count(info()));
  for (int32_t input = 0; input < info().input_count; ++input) row_padding(*context)[input] = 0;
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
  const Variant& variant = *context.variant;
  if (const nncc_status status =
          check_pointers(info(), bases + kFirstPortBase, row_padding(context), context.error))
    return status;
  const KernelFloatScope float_scope;
  for (intptr_t i = 0; i < variant.call_count; ++i) context.executor.execute(variant.calls[i]);
  for (intptr_t i = 0; i < variant.assertion_count; ++i) {
    const Assertion& assertion = variant.assertions[i];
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
  const Variant* const variant = choose_variant(model());
  if (variant == nullptr) return NNCC_ERROR_CPU;
  const char* const weights = find_weights(*options);
  if (weights == nullptr) return NNCC_ERROR_WEIGHTS;

  const int32_t threads = choose_threads(*options, *variant);
  nncc_model_context* const created = options->workspace != nullptr
                                          ? lay_out(static_cast<char*>(options->workspace), threads)
                                          : allocate_context(threads);
  if (created == nullptr) return NNCC_ERROR_MEMORY;
  created->variant = variant;
  created->executor.bases[kWeightsBase] = const_cast<char*>(weights);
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
  executor.pool.tear_down();
  if (context->mapping != nullptr) system::unmap_pages(context->mapping, context->mapping_bytes);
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
    if (const nncc_status status =
            set_row_padding(info(), port, tensor.row_bytes, row_padding(*context), error))
      return status;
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
    case NNCC_ERROR_WEIGHTS:
      return model().weights_file_bytes == 0
                 ? "this library holds its weights, so options.weights must be NULL"
                 : "options.weights is not the whole, aligned weights file of this library";
    default:
      return "unknown status";
  }
}

const nncc_network_info* nncc_model_info() { return &info(); }

const char* nncc_model_cpu(const nncc_model_context* context) {
  return context != nullptr ? context->variant->cpu : "";
}

nncc_status nncc_model_private_run(nncc_model_context* context, void* const* ports,
                                   const size_t* row_bytes) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  context->error.truncate(0);
  set_ports(*context, ports);
  for (int32_t input = 0; row_bytes != nullptr && input < info().input_count; ++input) {
    if (const nncc_status status =
            set_row_padding(info(), input, row_bytes[input], row_padding(*context), context->error))
      return status;
  }
  return run_program(*context);
}

void nncc_model_private_step(nncc_model_context* context, void* const* ports, intptr_t call) {
  set_ports(*context, ports);
  const KernelFloatScope float_scope;
  context->executor.execute(context->variant->calls[call]);
}

char* nncc_model_private_base(const nncc_model_context* context, intptr_t base) {
  return context->executor.bases[base];
}

int32_t nncc_model_private_threads(const nncc_model_context* context) {
  return context->executor.threads;
}
