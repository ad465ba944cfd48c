/* usage: run_once INPUT OUTPUT THREADS. Runs `net` on raw files, and prints its chosen CPU. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"
#ifdef WITH_CREW
#include "tests/common/crew.h"
#endif
#ifndef WEIGHTS_OFFSET
#define WEIGHTS_OFFSET 0
#endif

static void* read_whole(const char* path, size_t offset, size_t* size) {
  FILE* file = fopen(path, "rb");
  if (file == NULL || fseek(file, 0, SEEK_END) != 0) return NULL;
  *size = (size_t)ftell(file);
  char* bytes = (char*)malloc(*size + offset) + offset;
  rewind(file);
  return fread(bytes, 1, *size, file) == *size ? bytes : NULL;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  size_t size = 0;
  nncc_tensor in = {NULL, NET_INPUT0_DTYPE, NET_INPUT0_RANK, NET_INPUT0_SHAPE, 0, 0, {0}};
  nncc_tensor out = {NULL, NET_OUTPUT0_DTYPE, NET_OUTPUT0_RANK, NET_OUTPUT0_SHAPE, 0, 0, {0}};
  in.data = read_whole(argv[1], 0, &size);
  out.data = malloc(NET_OUTPUT0_BYTES);
  if (size != NET_INPUT0_BYTES) in.row_bytes = size / (size_t)(in.shape[0] * in.shape[1]);

  net_options options = NET_OPTIONS_INIT;
  options.threads = atoi(argv[3]);
  options.weights = read_whole("out/net.weights", WEIGHTS_OFFSET, &options.weights_bytes);
#ifdef WITH_CREW
  options.parallel_for = crew_parallel_for;
  options.pool = start_crew(options.threads);
#endif
  net_context* context = NULL;
  nncc_status status = net_create(&options, &context);
  for (int run = 0; run < 3 && status == NNCC_OK; ++run)
    status = net_run_tensors(context, &in, 1, &out, 1);
  if (status != NNCC_OK) printf("%s: %s\n", net_status_string(status), net_error(context));
  puts(net_cpu(context));
  net_destroy(context);
#ifdef WITH_CREW
  if (stop_crew(options.pool) == 0) return puts("no call had work for every thread") >= 0;
#endif

  FILE* file = fopen(argv[2], "wb");
  return fwrite(out.data, 1, NET_OUTPUT0_BYTES, file) != NET_OUTPUT0_BYTES || fclose(file) != 0;
}
