/* A model with a range of sizes and a cache, through the C interface. Its input is [n, 8], and its
 * outputs are the cache's column sums, and the input's positive elements. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "net.h"

#define CHECK(condition)                                                    \
  if (!(condition)) {                                                       \
    printf("line %d: %s (%s)\n", __LINE__, #condition, net_error(context)); \
    exit(1);                                                                \
  }

enum { kColumns = 8, kMostRows = 20, kCacheRows = 100 };

static net_context* context;

/* Ends where a page begins that cannot be touched. */
static float* guarded(size_t count) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  return (float*)(pages + page) - count;
}

/* Column c holds c - 5, so two columns are positive. */
static nncc_tensor rows(int64_t count) {
  nncc_tensor tensor = {.data = guarded(count * kColumns), .dtype = NNCC_FLOAT32, .rank = 2};
  tensor.shape[0] = count;
  tensor.shape[1] = kColumns;
  for (int64_t i = 0; i < count * kColumns; ++i)
    ((float*)tensor.data)[i] = (float)(i % kColumns - 5);
  return tensor;
}

static nncc_tensor outputs[2];

static nncc_status run(int64_t count, size_t room) {
  const nncc_tensor input = rows(count);
  const nncc_tensor sums = {guarded(kColumns), NNCC_FLOAT32, 1, {kColumns}, 0, 0, {0}};
  const nncc_tensor found = {.data = guarded(room), .dtype = NNCC_FLOAT32, .capacity = 4 * room};
  outputs[0] = sums;
  outputs[1] = found;
  return net_run_tensors(context, &input, 1, outputs, 2);
}

static float cached_rows(void) { return ((float*)outputs[0].data)[6]; }

static void change_the_state(void) {
  net_reset(context);
  CHECK(strcmp(net_state_info(0)->name, "past") == 0 && net_state_info(1) == NULL);
  nncc_tensor saved = rows(3);
  ((float*)saved.data)[6] = 10;
  CHECK(net_write_state(context, 0, &saved) == NNCC_OK);
  const int64_t order[] = {0, 2, 0, 1};
  CHECK(net_reorder_state(context, 0, 0, order, 4) == NNCC_OK);
  CHECK(net_read_state(context, 0, &saved) == NNCC_ERROR_SHAPE);
  CHECK(net_cut_state(context, 0, 0, 5) == NNCC_ERROR_SHAPE);
  CHECK(net_cut_state(context, 1, 0, 3) == NNCC_ERROR_ARGUMENT);
  CHECK(net_cut_state(context, 0, 0, 3) == NNCC_OK);
  CHECK(net_read_state(context, 0, &saved) == NNCC_OK);
  CHECK(saved.shape[0] == 3 && ((float*)saved.data)[2 * kColumns + 6] == 10);
  CHECK(run(1, 2) == NNCC_OK && cached_rows() == 22);
}

int main(void) {
  CHECK(net_create(NULL, &context) == NNCC_OK);
  const nncc_tensor_info* info = net_info()->inputs[0];
  CHECK(net_info()->input_count == 1 && info->least_shape[0] == 1 && info->shape[0] == kMostRows);

  nncc_tensor input = rows(3);
  input.data = NULL;
  CHECK(net_output_shapes(context, &input, 1, outputs, 2) == NNCC_OK);
  CHECK(outputs[1].rank == 1 && outputs[1].shape[0] == (int64_t)kMostRows * kColumns);

  int64_t total = 0;
  for (int64_t count = kMostRows; total <= kCacheRows; count = count * 7 % 19 + 1) {
    CHECK(run(count, 2 * count) == NNCC_OK);
    total += count;
    CHECK(outputs[1].shape[0] == 2 * count && ((float*)outputs[1].data)[2 * count - 1] == 2);
    CHECK(cached_rows() == (float)total);
  }
  CHECK(run(1, 2) == NNCC_ERROR_SHAPE);
  CHECK(strstr(net_error(context), "the state 'past' has grown to") != NULL);

  net_reset(context);
  CHECK(run(4, 8) == NNCC_OK && cached_rows() == 4);
  CHECK(run(kMostRows + 1, 99) == NNCC_ERROR_SHAPE);
  CHECK(strstr(net_error(context), "has shape [21, 8], but the model needs [1..20, 8]") != NULL);
  CHECK(run(0, 99) == NNCC_ERROR_SHAPE);
  CHECK(run(1, 2) == NNCC_OK && cached_rows() == 5);

  CHECK(run(4, 7) == NNCC_ERROR_SHAPE);
  CHECK(strstr(net_error(context), "needs 32 bytes, and has room for 28") != NULL);
  change_the_state();
  net_destroy(context);
  puts("done");
  return 0;
}
