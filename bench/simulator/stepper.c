// Runs a library twice, and has the second run traced call by call. It reads the bytes of the
// inputs from its standard input, and writes those of the first output.

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "markers.h"
#include "net.h"

// As in runtime/private.h.
nncc_status net_private_begin(net_context* context, const nncc_tensor* ports);
intptr_t net_private_advance(net_context* context, nncc_status* status);

int main(void) {
  const nncc_network_info* info = net_info();
  const int inputs = info->input_count;
  nncc_tensor* ports = calloc(inputs + info->output_count, sizeof *ports);
  for (int i = 0; i < inputs + info->output_count; ++i) {
    const nncc_tensor_info* port = i < inputs ? info->inputs[i] : info->outputs[i - inputs];
    ports[i] =
        (nncc_tensor){aligned_alloc(64, (port->bytes / 64 + 1) * 64), port->dtype, port->rank};
    for (int axis = 0; axis < port->rank; ++axis) ports[i].shape[axis] = port->shape[axis];
    if (i < inputs && fread(ports[i].data, 1, port->bytes, stdin) != port->bytes) {
      fprintf(stderr, "the inputs are too short\n");
      return 1;
    }
  }

  net_options options = NET_OPTIONS_INIT;
  options.threads = 1;
  net_context* context;
  nncc_status status = net_create(&options, &context);
  if (status == NNCC_OK)
    status = net_run_tensors(context, ports, inputs, ports + inputs, info->output_count);
  if (status == NNCC_OK) status = net_private_begin(context, ports);
  close(kStart);
  while (status == NNCC_OK && net_private_advance(context, &status) >= 0) close(kNextCall);
  close(kStop);
  if (status != NNCC_OK) {
    fprintf(stderr, "%s: %s\n", net_status_string(status), net_error(context));
    return 1;
  }
  fwrite(ports[inputs].data, 1, info->outputs[0]->bytes, stdout);
}
