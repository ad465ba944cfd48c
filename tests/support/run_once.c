/* usage: run_once INPUT OUTPUT THREADS. Runs `net` on raw files, and prints its chosen CPU. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

static void* read_whole(const char* path, size_t* size) {
  FILE* file = fopen(path, "rb");
  if (file == NULL || fseek(file, 0, SEEK_END) != 0) return NULL;
  *size = (size_t)ftell(file);
  void* bytes = malloc(*size);
  rewind(file);
  return fread(bytes, 1, *size, file) == *size ? bytes : NULL;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  size_t size = 0;
  nncc_tensor in = {NULL, NET_INPUT0_DTYPE, NET_INPUT0_RANK, NET_INPUT0_SHAPE, 0, 0, {0}};
  nncc_tensor out = {NULL, NET_OUTPUT0_DTYPE, NET_OUTPUT0_RANK, NET_OUTPUT0_SHAPE, 0, 0, {0}};
  in.data = read_whole(argv[1], &size);
  out.data = malloc(NET_OUTPUT0_BYTES);
  if (size != NET_INPUT0_BYTES) in.row_bytes = size / (size_t)(in.shape[0] * in.shape[1]);

  net_options options = NET_OPTIONS_INIT;
  options.threads = atoi(argv[3]);
  options.weights = read_whole("out/net.weights", &options.weights_bytes);
  net_context* context = NULL;
  nncc_status status = net_create(&options, &context);
  for (int run = 0; run < 3 && status == NNCC_OK; ++run)
    status = net_run_tensors(context, &in, 1, &out, 1);
  if (status != NNCC_OK) printf("%s: %s\n", net_status_string(status), net_error(context));
  puts(net_cpu(context));
  net_destroy(context);

  FILE* file = fopen(argv[2], "wb");
  return fwrite(out.data, 1, NET_OUTPUT0_BYTES, file) != NET_OUTPUT0_BYTES || fclose(file) != 0;
}
