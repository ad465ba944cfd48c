// The C interface of a generated library. This is compiled to bitcode for each target when nncc is
// built, and nncc puts the model's name in place of nncc_model.

#include "runtime/arguments.h"
#include "runtime/checksum.h"
#include "runtime/framing.h"
#include "runtime/interpreter.h"
#include "runtime/private.h"
#include "runtime/states.h"
#include "runtime/variants.h"

using namespace nncc::runtime;

struct nncc_model_context : Interpreter {
  int32_t helpers = 0;
  uint64_t seed = 0;
  /// Null if the caller supplied the workspace.
  char* mapping = nullptr;
  size_t mapping_bytes = 0;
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
  // Android aligns its assets to no more.
  constexpr uintptr_t kAlignment = 4;
  if (file == nullptr || reinterpret_cast<uintptr_t>(file) % kAlignment != 0 ||
      options.weights_bytes != model().weights_file_bytes)
    return nullptr;
  for (int64_t i = 0; i < kWeightsChecksumOffset; ++i) {
    if (file[i] != model().weights[i]) return nullptr;
  }
  const char* const weights = file + kWeightsHeaderBytes;
  if (options.size > offsetof(nncc_model_options, skip_weights_checksum) &&
      options.skip_weights_checksum != 0)
    return weights;
  Checksum checksum;
  checksum.add(weights, options.weights_bytes - kWeightsHeaderBytes);
  return checksum.value() == Checksum::word_at(file + kWeightsChecksumOffset) ? weights : nullptr;
}

nncc_model_context* lay_out(char* workspace, int32_t threads) {
  char* next = system::align_up(workspace, kLineBytes);
  const auto take = [&](int64_t bytes) { return (next += bytes) - bytes; };
  auto* context = reinterpret_cast<nncc_model_context*>(take(kContextBytes));
  *context = {};
  Executor& executor = context->executor;
  executor.threads = threads;
  char* const sizes = take(tables_bytes(model().base_count, model().size_count));
  executor.bases = reinterpret_cast<char**>(sizes + model().size_count * sizeof(int64_t));
  executor.slots = reinterpret_cast<Slot*>(take(threads * kSlotBytes));
  executor.bases[kSizesBase] = sizes;
  executor.bases[kRowPaddingBase] = reinterpret_cast<char*>(executor.bases + model().base_count);
  for (int32_t port = 0; port < port_count(info()); ++port) {
    const nncc_tensor_info& tensor = port_info(info(), port);
    int64_t* const row = row_of(executor.bases, port);
    for (int32_t axis = 0; axis < tensor.rank; ++axis) row[axis] = tensor.shape[axis];
    row[kBytesColumn] = static_cast<int64_t>(tensor.bytes);
  }
  executor.bases[kArenaBase] = take(model().arena_bytes);
  executor.scratch = next;
  executor.scratch_bytes = model().scratch_bytes;
  return context;
}

nncc_model_context* allocate_context(int32_t threads) {
  int64_t bytes =
      shared_workspace_bytes(model().base_count, model().size_count, model().arena_bytes) +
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

nncc_status check_counts(Message& error, const void* inputs, size_t input_count,
                         const void* outputs, size_t output_count) {
  const auto given_inputs = static_cast<int64_t>(inputs != nullptr ? input_count : 0);
  const auto given_outputs = static_cast<int64_t>(outputs != nullptr ? output_count : 0);
  if (given_inputs == info().input_count && given_outputs == info().output_count) return NNCC_OK;
  error << "the call has " << given_inputs << " inputs and " << given_outputs
        << " outputs, but the model has " << int64_t{info().input_count} << " and "
        << int64_t{info().output_count};
  return NNCC_ERROR_ARGUMENT;
}

/// `tensors` are the ports from `first` up to `end`.
nncc_status take_tensors(nncc_model_context& context, const nncc_tensor* tensors, int32_t first,
                         int32_t end) {
  char** const bases = context.executor.bases;
  for (int32_t port = first; port < end; ++port) {
    const nncc_tensor& tensor = tensors[port - first];
    if (const nncc_status status =
            take_tensor(info(), port, tensor, row_of(bases, port), context.error))
      return status;
    if (const nncc_status status =
            set_row_padding(info(), port, tensor.row_bytes, bases, context.error))
      return status;
    bases[kFirstPortBase + port] = static_cast<char*>(tensor.data);
  }
  return NNCC_OK;
}

void give_shape(const nncc_model_context& context, int32_t output, nncc_tensor& tensor) {
  const nncc_tensor_info& own = *info().outputs[output];
  const int64_t* const shape =
      is_open(own) ? row_of(context.executor.bases, info().input_count + output) : own.shape;
  tensor.dtype = own.dtype;
  tensor.rank = own.rank;
  for (int32_t axis = 0; axis < own.rank; ++axis) tensor.shape[axis] = shape[axis];
}

nncc_status run_program(nncc_model_context& context) {
  if (const nncc_status status = check_pointers(info(), context.executor.bases, context.error))
    return status;
  const KernelFloatScope float_scope;
  return context.run(context.variant->end_of_reset, context.variant->end_of_run);
}

char* start_of_state(const nncc_model_context& context, intptr_t index) {
  return context.executor.bases[kArenaBase] + context.variant->state_offsets[index];
}

/// Applies `map` to `count` groups of `size` coordinates.
nncc_status map_to_frame(int32_t input, Extents<int32_t> frame, float* coordinates, size_t count,
                         size_t size, void (*map)(const Placement<int32_t>&, float*)) {
  if (input < 0 || input >= info().input_count || model().frames[input] == nullptr ||
      (coordinates == nullptr && count > 0))
    return NNCC_ERROR_ARGUMENT;
  const nncc_tensor_info& plane = *info().inputs[input];
  if (frame.height < plane.least_shape[1] || frame.height > plane.shape[1] ||
      frame.width < plane.least_shape[2] || frame.width > plane.shape[2])
    return NNCC_ERROR_SHAPE;
  const auto& [fit, turns, height, width] = *model().frames[input];
  Extents<int32_t> picture = {static_cast<int32_t>(width), static_cast<int32_t>(height)};
  if (width == 0) picture = turned(frame, turns);
  const Placement<int32_t> placement =
      place_frame(width == 0 ? Fit::Stretch : static_cast<Fit>(fit), static_cast<int32_t>(turns),
                  frame, picture);
  for (size_t i = 0; i < count; ++i) map(placement, coordinates + i * size);
  return NNCC_OK;
}

template <typename Action>
nncc_status with_state(nncc_model_context* context, int32_t index, const Action& action) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  const nncc_tensor_info* const state = nncc_model_state_info(index);
  Message& error = context->error.truncate(0);
  if (state == nullptr) {
    error << "there is no state " << int64_t{index} << ", but " << int64_t{model().state_count}
          << " of them";
    return NNCC_ERROR_ARGUMENT;
  }
  return action(StateAccess(*state, start_of_state(*context, index),
                            row_of(context->executor.bases, port_count(info()) + index), error));
}

}  // namespace

nncc_status nncc_model_create(const nncc_model_options* options, nncc_model_context** context) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  *context = nullptr;
  static constexpr nncc_model_options kDefaults = NNCC_MODEL_OPTIONS_INIT;
  if (options == nullptr) options = &kDefaults;
  // Callers in other languages have their own copy of the struct, which may lack its later fields.
  if (options->size < offsetof(nncc_model_options, skip_weights_checksum) || options->threads < 0)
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
  if (options->size >= offsetof(nncc_model_options, seed) + sizeof(options->seed))
    created->seed = options->seed;
  nncc_model_reset(created);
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
  const int32_t first_output = info().input_count;
  nncc_status status =
      check_counts(context->error.truncate(0), inputs, input_count, outputs, output_count);
  if (status == NNCC_OK) status = take_tensors(*context, inputs, 0, first_output);
  if (status == NNCC_OK) status = take_tensors(*context, outputs, first_output, port_count(info()));
  if (status == NNCC_OK) status = run_program(*context);
  for (int32_t i = 0; status == NNCC_OK && i < info().output_count; ++i) {
    if (is_open(*info().outputs[i])) give_shape(*context, i, outputs[i]);
  }
  return status;
}

nncc_status nncc_model_output_shapes(nncc_model_context* context, const nncc_tensor* inputs,
                                     size_t input_count, nncc_tensor* outputs,
                                     size_t output_count) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  const Variant& variant = *context->variant;
  nncc_status status =
      check_counts(context->error.truncate(0), inputs, input_count, outputs, output_count);
  if (status == NNCC_OK) status = take_tensors(*context, inputs, 0, info().input_count);
  if (status == NNCC_OK) status = context->run(variant.end_of_reset, variant.end_of_sizing);
  for (int32_t i = 0; status == NNCC_OK && i < info().output_count; ++i)
    give_shape(*context, i, outputs[i]);
  return status;
}

void nncc_model_reset(nncc_model_context* context) {
  if (context == nullptr) return;
  context->run(0, context->variant->end_of_reset);
  if (model().random_state >= 0)
    __builtin_memcpy_inline(start_of_state(*context, model().random_state), &context->seed,
                            sizeof(uint64_t));
}

const nncc_tensor_info* nncc_model_state_info(int32_t index) {
  if (index < 0 || index >= model().state_count) return nullptr;
  return static_cast<const nncc_tensor_info* const*>(model().states)[index];
}

nncc_status nncc_model_read_state(nncc_model_context* context, int32_t index, nncc_tensor* tensor) {
  return with_state(context, index, [&](const StateAccess& state) {
    return tensor != nullptr ? state.read(*tensor) : NNCC_ERROR_ARGUMENT;
  });
}

nncc_status nncc_model_write_state(nncc_model_context* context, int32_t index,
                                   const nncc_tensor* tensor) {
  return with_state(context, index, [&](const StateAccess& state) {
    return tensor != nullptr ? state.write(*tensor) : NNCC_ERROR_ARGUMENT;
  });
}

nncc_status nncc_model_cut_state(nncc_model_context* context, int32_t index, int32_t axis,
                                 int64_t size) {
  return with_state(context, index,
                    [&](const StateAccess& state) { return state.cut(axis, size); });
}

nncc_status nncc_model_reorder_state(nncc_model_context* context, int32_t index, int32_t axis,
                                     const int64_t* order, size_t count) {
  return with_state(context, index, [&](const StateAccess& state) {
    return state.reorder(axis, order, static_cast<int64_t>(count));
  });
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
    case NNCC_ERROR_OVERFLOW:
      return "a value is too large for float16";
    case NNCC_ERROR_WEIGHTS:
      return model().weights_file_bytes == 0
                 ? "this library holds its weights, so options.weights must be NULL"
                 : "options.weights is not the whole, aligned weights file of this library, or is "
                   "damaged";
    default:
      return "unknown status";
  }
}

const nncc_network_info* nncc_model_info() { return &info(); }

nncc_status nncc_model_points_to_frame(int32_t input, int32_t width, int32_t height, float* points,
                                       size_t count) {
  return map_to_frame(input, {width, height}, points, count, 2, point_to_frame);
}

nncc_status nncc_model_boxes_to_frame(int32_t input, int32_t width, int32_t height, float* boxes,
                                      size_t count) {
  return map_to_frame(input, {width, height}, boxes, count, 4, box_to_frame);
}

const char* nncc_model_cpu(const nncc_model_context* context) {
  return context != nullptr ? context->variant->cpu : "";
}

nncc_status nncc_model_private_run(nncc_model_context* context, void* const* ports,
                                   const size_t* row_bytes) {
  if (context == nullptr) return NNCC_ERROR_ARGUMENT;
  context->error.truncate(0);
  char** const bases = context->executor.bases;
  for (int32_t port = 0; port < port_count(info()); ++port) {
    bases[kFirstPortBase + port] = static_cast<char*>(ports[port]);
    if (const nncc_status status =
            set_row_padding(info(), port, row_bytes[port], bases, context->error))
      return status;
  }
  return run_program(*context);
}

nncc_status nncc_model_private_begin(nncc_model_context* context, const nncc_tensor* ports) {
  context->error.truncate(0);
  context->position = context->variant->end_of_reset;
  const nncc_status status = take_tensors(*context, ports, 0, port_count(info()));
  return status != NNCC_OK ? status
                           : check_pointers(info(), context->executor.bases, context->error);
}

intptr_t nncc_model_private_advance(nncc_model_context* context, nncc_status* status) {
  const KernelFloatScope float_scope;
  for (*status = NNCC_OK; *status == NNCC_OK && context->position < context->variant->end_of_run;) {
    const Instruction& instruction = context->variant->instructions[context->position];
    *status = context->step();
    if (instruction.opcode == kCall || instruction.opcode == kCallSized) return instruction.target;
  }
  return -1;
}

char* nncc_model_private_base(const nncc_model_context* context, intptr_t base) {
  return context->executor.bases[base];
}

int32_t nncc_model_private_threads(const nncc_model_context* context) {
  return context->executor.threads;
}
