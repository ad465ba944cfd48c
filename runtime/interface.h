/* clang-format off */
/* The part of a generated header that is the same for every model. nncc copies what follows the
 * next line, with the model's name for nncc_model and NNCC_MODEL. Released text may only grow. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Shared by all models, from all versions of nncc. */
#ifndef NNCC_TYPES_1
#define NNCC_TYPES_1

#if defined(__GNUC__) || defined(__clang__)
#define NNCC_MUST_CHECK __attribute__((warn_unused_result))
#elif defined(__cplusplus) && __cplusplus >= 201703L
#define NNCC_MUST_CHECK [[nodiscard]]
#else
#define NNCC_MUST_CHECK
#endif

/* Later versions may add statuses: treat all but NNCC_OK as failure. */
typedef int32_t nncc_status;
#define NNCC_OK 0
#define NNCC_ERROR_ARGUMENT 1 /* a null, misaligned or overlapping pointer, or a bad option */
#define NNCC_ERROR_CPU 2      /* this CPU lacks instructions that the model was compiled for */
#define NNCC_ERROR_MEMORY 3
#define NNCC_ERROR_THREADS 4  /* a thread could not be started */
#define NNCC_ERROR_TYPE 5
#define NNCC_ERROR_SHAPE 6
#define NNCC_ERROR_RANGE 7    /* a value in the data, or a size that follows from it, is out of range */
#define NNCC_ERROR_WEIGHTS 8  /* the weights are missing, damaged, or made for another library */


typedef int32_t nncc_dtype;
#define NNCC_BOOL 1 /* one byte each, 0 or 1 */
#define NNCC_INT8 2
#define NNCC_INT16 3
#define NNCC_INT32 4
#define NNCC_INT64 5
#define NNCC_UINT8 6
#define NNCC_UINT16 7
#define NNCC_UINT32 8
#define NNCC_UINT64 9
#define NNCC_FLOAT16 10
#define NNCC_BFLOAT16 11
#define NNCC_FLOAT32 12
#define NNCC_FLOAT64 13

#define NNCC_MAX_RANK 16

/* A dense, row-major tensor in the caller's memory. Start from all zeros. */
typedef struct nncc_tensor {
  void *data;
  nncc_dtype dtype;
  int32_t rank;
  int64_t shape[NNCC_MAX_RANK];
  uint64_t row_bytes; /* of an image input whose rows are padded; otherwise 0 */
  /* Of an output whose shape is known only at run time, and which a run sets: the bytes at data.
   * If this is 0, they are those of the shape that it has before the run. */
  uint64_t capacity;
  int64_t reserved[2]; /* must be 0 */
} nncc_tensor;

/* The library owns these two, and later versions may add fields at their ends. */
typedef struct nncc_tensor_info {
  size_t size; /* of this struct */
  const char *name;
  nncc_dtype dtype;
  int32_t rank;
  const int64_t *shape; /* the largest, where sizes are known only at run time */
  size_t bytes;         /* of that shape */
  /* real = scale * (stored - zero_point). There are no scales if the tensor is not quantized,
   * one for all of it, or one for each index of quantized_axis. */
  int32_t scale_count;
  int32_t quantized_axis;
  const float *scales;
  const int64_t *zero_points;
  const char *pixel_format; /* "rgb", "bgra" and so on for an image input; otherwise NULL */
  const int64_t *least_shape; /* the same pointer as shape, if all sizes are fixed */

} nncc_tensor_info;

typedef struct nncc_network_info {
  size_t size; /* of this struct */
  const char *name;
  const char *target;
  int32_t input_count;
  int32_t output_count;
  const nncc_tensor_info *const *inputs;
  const nncc_tensor_info *const *outputs;
} nncc_network_info;

/* Calls task(closure, i) once for each i in [0, count), in any order and on any threads, and
 * returns when all calls have. */
typedef void (*nncc_task)(void *closure, int32_t index);
typedef void (*nncc_parallel_for)(void *pool, int32_t count, nncc_task task, void *closure);

#endif /* NNCC_TYPES_1 */

#ifndef NNCC_ERROR_OVERFLOW
#define NNCC_ERROR_OVERFLOW 9 /* with --precision=float16, a value is too large for that type */
#endif

/* Serves one call at a time. Any number of contexts may run at once. */
typedef struct nncc_model_context nncc_model_context;

typedef struct nncc_model_options {
  size_t size; /* of this struct; NNCC_MODEL_OPTIONS_INIT sets it */
  /* The calling thread counts, and no more are started than there are cores to run them.
   * 0: the fast cores that affinity and the cgroup quota allow, or 1 with a workspace. */
  int32_t threads;
  /* How long an idle thread looks for work before it sleeps. Negative: the default. */
  int32_t spin_microseconds;
  /* NNCC_MODEL_WORKSPACE_BYTES(threads) bytes at any alignment, or NULL to have them allocated. */
  void *workspace;
  /* The caller's own threads, or NULL to have a pool started. count is at most threads. */
  nncc_parallel_for parallel_for;
  void *pool; /* passed to parallel_for */
  /* Only with --weights=external: all of nncc_model.weights, which must outlive the context.
   * It needs an alignment of 4 bytes, and is fastest at 64. */
  const void *weights;
  size_t weights_bytes;
  /* If not 0, creating a context does not read all of the weights to see if they are damaged. */
  int32_t skip_weights_checksum;
  /* Of a model that draws random numbers. Each run draws others, and a reset starts them anew. */
  uint64_t seed;
} nncc_model_options;

#define NNCC_MODEL_OPTIONS_INIT {sizeof(nncc_model_options), 0, -1, NULL, NULL, NULL, NULL, 0, 0, 0}

/* options may be NULL. On failure *context is NULL. */
NNCC_MUST_CHECK nncc_status nncc_model_create(const nncc_model_options *options,
    nncc_model_context **context);
void nncc_model_destroy(nncc_model_context *context);

/* Runs the model, after checking each tensor's type and shape. Never allocates. */
NNCC_MUST_CHECK nncc_status nncc_model_run_tensors(nncc_model_context *context,
    const nncc_tensor *inputs, size_t input_count, nncc_tensor *outputs, size_t output_count);

/* Sets the dtype, rank and shape of each output, as a run on inputs of these shapes would. A size
 * that the data decide is set to the most that it can be. Reads and needs no data. */
NNCC_MUST_CHECK nncc_status nncc_model_output_shapes(nncc_model_context *context,
    const nncc_tensor *inputs, size_t input_count, nncc_tensor *outputs, size_t output_count);

/* Puts the state that the model keeps between runs back to its start. */
void nncc_model_reset(nncc_model_context *context);

/* Describes state number index, and is NULL past the last. Its shape is the most that it holds. */
const nncc_tensor_info *nncc_model_state_info(int32_t index);
/* Sets the dtype, rank and shape of tensor to the state's. Unless its data is NULL, it also copies
 * the state there, and then needs a capacity or a shape that is large enough, as an output does. */
NNCC_MUST_CHECK nncc_status nncc_model_read_state(nncc_model_context *context, int32_t index,
    nncc_tensor *tensor);
NNCC_MUST_CHECK nncc_status nncc_model_write_state(nncc_model_context *context, int32_t index,
    const nncc_tensor *tensor);
/* Keeps the first size entries of an axis. Nothing is copied. */
NNCC_MUST_CHECK nncc_status nncc_model_cut_state(nncc_model_context *context, int32_t index,
    int32_t axis, int64_t size);
/* Makes entry i of an axis what entry order[i] was, for count entries. They may repeat. */
NNCC_MUST_CHECK nncc_status nncc_model_reorder_state(nncc_model_context *context, int32_t index,
    int32_t axis, const int64_t *order, size_t count);

/* Map coordinates, in place, from pixels of the model's picture to those of a frame of this width
 * and height. input is the number of an image input, or of its first plane. A point is x and y.
 * A box is left, top, right and bottom; it keeps that order, and is cut off at the frame's edges. */
NNCC_MUST_CHECK nncc_status nncc_model_points_to_frame(int32_t input, int32_t width, int32_t height,
    float *points, size_t count);
NNCC_MUST_CHECK nncc_status nncc_model_boxes_to_frame(int32_t input, int32_t width, int32_t height,
    float *boxes, size_t count);

/* What was wrong with the context's last call, in detail; "" if nothing was. */
const char *nncc_model_error(const nncc_model_context *context);
const char *nncc_model_status_string(nncc_status status);
const nncc_network_info *nncc_model_info(void);
/* Which of the library's CPUs the context runs the code for, as -mcpu names it. */
const char *nncc_model_cpu(const nncc_model_context *context);


#ifdef __cplusplus
}
#endif
