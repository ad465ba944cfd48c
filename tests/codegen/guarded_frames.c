/* usage: guarded_frames WIDTH HEIGHT PADDING PIXEL_STRIDE. Runs `net` on the planes in frame.bin,
 * and writes y.bin. Each plane lies once right after a page that cannot be read, and once right
 * before one. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "net.h"

enum { kPage = 1 << 16 };

static char* between_guards(size_t bytes, int at_end) {
  const size_t room = (bytes + kPage - 1) / kPage * kPage;
  char* start = mmap(NULL, room + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + kPage, room, PROT_READ | PROT_WRITE);
  return memset(start + kPage + (at_end ? room - bytes : 0), 255, bytes);
}

int main(int argc, char** argv) {
  static float results[2][NET_OUTPUT0_ELEMENTS];
  net_context* context = NULL;
  if (argc != 5 || net_create(NULL, &context) != NNCC_OK) return 2;
  for (int at_end = 0; at_end < 2; ++at_end) {
    FILE* file = fopen("frame.bin", "rb");
    nncc_tensor planes[NET_INPUT_COUNT] = {0};
    for (int i = 0; i < NET_INPUT_COUNT; ++i) {
      const nncc_tensor_info* info = net_info()->inputs[i];
      const int step = i == 0 ? 1 : 2;
      const int is_open = info->least_shape[3] != info->shape[3];
      const size_t width = (atoi(argv[1]) + step - 1) / step;
      const size_t height = (atoi(argv[2]) + step - 1) / step;
      const size_t size = is_open ? atoi(argv[4]) : info->shape[3];
      const size_t rows = info->shape[0] * height, stride = width * size + atoi(argv[3]);
      /* As in Android's buffers, the last sample is the last byte. */
      const size_t row = width * size - (is_open ? size - 1 : 0);
      char* data = between_guards((rows - 1) * stride + row, at_end);
      for (size_t y = 0; y < rows; ++y) {
        if (fread(data + y * stride, row, 1, file) != 1) return 3;
        fseek(file, width * size - row, SEEK_CUR);
      }
      planes[i] = (nncc_tensor){.data = data,
                                .dtype = NNCC_UINT8,
                                .rank = 4,
                                .shape = {info->shape[0], height, width, size},
                                .row_bytes = stride};
    }
    nncc_tensor result = {.data = results[at_end],
                          .dtype = NNCC_FLOAT32,
                          .rank = NET_OUTPUT0_RANK,
                          .shape = NET_OUTPUT0_SHAPE};
    if (net_run_tensors(context, planes, NET_INPUT_COUNT, &result, 1) != NNCC_OK)
      return puts(net_error(context)) >= 0;
  }
  FILE* file = fopen("y.bin", "wb");
  return fwrite(results, sizeof(results), 1, file) != 1 || fclose(file) != 0;
}
