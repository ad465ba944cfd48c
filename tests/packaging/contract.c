/* The promises of a generated library, as a C program meets them. `net` is harness.small_cnn.
 * The argument names the check to run. */
#define _GNU_SOURCE

#include <dirent.h>
#include <fenv.h>
#include <float.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net.h"
#include "tests/common/crew.h"

#define CHECK(condition)                                      \
  do {                                                        \
    if (!(condition)) {                                       \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
      exit(1);                                                \
    }                                                         \
  } while (0)

static float input[NET_INPUT0_ELEMENTS];
static float expected[NET_OUTPUT0_ELEMENTS];

static net_context* create_with(const net_options* options) {
  net_context* context = NULL;
  CHECK(net_create(options, &context) == NNCC_OK);
  return context;
}

static net_context* create(int threads) {
  net_options options = NET_OPTIONS_INIT;
  options.threads = threads;
  return create_with(&options);
}

static void run_and_compare(net_context* context) {
  float output[NET_OUTPUT0_ELEMENTS] = {0};
  CHECK(net_run(context, input, output) == NNCC_OK);
  CHECK(memcmp(output, expected, sizeof output) == 0);
}

/* The threads of this process whose state starts with one of these letters. */
static int count_threads(const char* states) {
  int count = 0;
  DIR* tasks = opendir("/proc/self/task");
  for (const struct dirent* task; (task = readdir(tasks)) != NULL;) {
    char path[300], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
    FILE* file = task->d_name[0] == '.' ? NULL : fopen(path, "r");
    if (file == NULL) continue;
    count += fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && strchr(states, state) != NULL;
    fclose(file);
  }
  closedir(tasks);
  return count;
}

static void wait_for_threads(const char* states, int count) {
  for (int tries = 0; count_threads(states) != count; ++tries) {
    CHECK(tries < 3000);
    usleep(10000);
  }
}

/* The library starts no more threads than it sees cores. */
static net_context* create_on_16_cores(int threads) {
  setenv("PRETEND_CPUS", "0xffff", 1);
  return create(threads);
}

static void any_thread_count(void) {
  for (int threads = 0; threads <= 9; ++threads) {
    net_context* context = create_on_16_cores(threads);
    for (int run = 0; run < 10; ++run) run_and_compare(context);
    net_destroy(context);
  }
}

static void every_thread_computes_its_part(void) {
  for (int threads = 2; threads <= 5; ++threads) {
    net_options options = NET_OPTIONS_INIT;
    options.threads = threads;
    options.parallel_for = crew_parallel_for;
    options.pool = start_crew(threads);
    net_context* context = create_with(&options);
    for (int run = 0; run < 3; ++run) run_and_compare(context);
    net_destroy(context);
    CHECK(stop_crew(options.pool) >= 3);
  }
}

static void idle_threads_sleep_and_end(void) {
  cpu_set_t allowed;
  CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  /* One more than there are cores is not started. */
  net_context* context = create(CPU_COUNT(&allowed) + 1);
  for (int run = 0; run < 3; ++run) {
    run_and_compare(context);
    wait_for_threads("S", CPU_COUNT(&allowed) - 1);
    CHECK(count_threads("RSD") == CPU_COUNT(&allowed));
  }
  net_destroy(context);
  wait_for_threads("RSD", 1);
}

static void one_cpu_means_one_thread(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  net_context* context = create_with(NULL);
  CHECK(count_threads("RSD") == 1);
  net_destroy(context);
}

static void backwards(void* pool, int32_t count, nncc_task task, void* closure) {
  CHECK(count <= 4);
  ++*(int*)pool;
  while (count > 0) task(closure, --count);
}

static void callers_memory_and_threads(void) {
  static unsigned char memory[NET_WORKSPACE_BYTES(4) + 128];
  for (int offset = 1; offset <= 64; offset += 21) {
    int calls = 0;
    memset(memory, 0xff, sizeof memory);
    net_options options = NET_OPTIONS_INIT;
    options.threads = 4;
    options.workspace = memory + offset;
    options.parallel_for = backwards;
    options.pool = &calls;
    net_context* context = create_with(&options);
    run_and_compare(context);
    net_destroy(context);
    CHECK(calls > 0 && (unsigned char*)context >= memory && (unsigned char*)context < memory + 128);
    CHECK(memory[offset - 1] == 0xff && memory[offset + NET_WORKSPACE_BYTES(4)] == 0xff);
  }
}

static void* run_own_context(void* unused) {
  net_context* context = create(2);
  for (int run = 0; run < 20; ++run) run_and_compare(context);
  net_destroy(context);
  return unused;
}

static void contexts_at_once_on_small_stacks(void) {
  pthread_attr_t small;
  pthread_t threads[4];
  pthread_attr_init(&small);
  CHECK(pthread_attr_setstacksize(&small, 128 << 10) == 0);
  for (int i = 0; i < 4; ++i)
    CHECK(pthread_create(&threads[i], &small, run_own_context, NULL) == 0);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
}

enum { CONTEXTS = 8, CALLS = 10000, CALLS_TO_SETTLE = 100 };
static pthread_barrier_t barrier;

/* Waits while the main thread looks at the memory. */
static void pause_together(void) {
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
}

static void* run_many_times(void* unused) {
  net_context* context = create(2);
  for (int run = 0; run < CALLS_TO_SETTLE; ++run) run_and_compare(context);
  pause_together();
  for (int run = 0; run < CALLS; ++run) run_and_compare(context);
  pause_together();
  net_destroy(context);
  return unused;
}

static long mapped_pages(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%ld", &pages) == 1);
  fclose(file);
  return pages;
}

static void eight_contexts_for_ten_thousand_calls(void) {
  pthread_t threads[CONTEXTS];
  long pages[2];
  size_t heap[2];
  pthread_barrier_init(&barrier, NULL, CONTEXTS + 1);
  for (int i = 0; i < CONTEXTS; ++i)
    CHECK(pthread_create(&threads[i], NULL, run_many_times, NULL) == 0);
  for (int i = 0; i < 2; ++i) {
    pthread_barrier_wait(&barrier);
    pages[i] = mapped_pages();
#if __GLIBC_PREREQ(2, 33)
    heap[i] = mallinfo2().uordblks;
#else
    heap[i] = mallinfo().uordblks;
#endif
    pthread_barrier_wait(&barrier);
  }
  for (int i = 0; i < CONTEXTS; ++i) pthread_join(threads[i], NULL);
  CHECK(pages[0] == pages[1] && heap[0] == heap[1]);
}

static void after_fork(void) {
  const int before = count_threads("RSD");
  net_context* context = create_on_16_cores(3);
  CHECK(count_threads("RSD") == before + 2);
  run_and_compare(context);
  const pid_t child = fork();
  run_and_compare(context);
  net_destroy(context);
  if (child == 0) _exit(0);
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void only_element_alignment(void) {
  static float moved[NET_INPUT0_ELEMENTS + 1] __attribute__((aligned(64)));
  static float output[NET_OUTPUT0_ELEMENTS + 2] __attribute__((aligned(64)));
  memcpy(moved + 1, input, sizeof input);
  net_context* context = create(2);
  CHECK(net_run(context, moved + 1, output + 1) == NNCC_OK);
  CHECK(memcmp(output + 1, expected, sizeof expected) == 0);
  CHECK(output[0] == 0 && output[NET_OUTPUT0_ELEMENTS + 1] == 0);
  net_destroy(context);
}

static void float_mode_is_the_callers_again(void) {
  net_context* context = create(2);
  fesetround(FE_UPWARD);
  run_and_compare(context);
  volatile float one = 1, least = FLT_MIN;
  CHECK(one + least > 1 && least / 4 > 0);
  fesetround(FE_TONEAREST);

  float output[NET_OUTPUT0_ELEMENTS];
  for (int i = 0; i < NET_INPUT0_ELEMENTS; ++i) input[i] = least / 4;
  CHECK(net_run(context, input, output) == NNCC_OK && output[0] == 0);
  net_destroy(context);
}

static void mistakes_are_statuses(void) {
  net_context* context = create(1);
  float output[NET_OUTPUT0_ELEMENTS];
  CHECK(net_run(NULL, input, output) == NNCC_ERROR_ARGUMENT);
  CHECK(net_run(context, NULL, output) == NNCC_ERROR_ARGUMENT);
  CHECK(strcmp(net_error(context), "input 'x' is NULL") == 0);
  CHECK(net_run(context, input, input + 5) == NNCC_ERROR_ARGUMENT);
  CHECK(strcmp(net_error(context), "output 'y' overlaps input 'x'") == 0);

  nncc_tensor in = {input, NNCC_FLOAT32, NET_INPUT0_RANK, NET_INPUT0_SHAPE, 0, 0, {0}};
  nncc_tensor out = {output, NET_OUTPUT0_DTYPE, NET_OUTPUT0_RANK, NET_OUTPUT0_SHAPE, 0, 0, {0}};
  CHECK(net_run_tensors(context, &in, 1, &out, 1) == NNCC_OK && *net_error(context) == '\0');
  CHECK(memcmp(output, expected, sizeof output) == 0);
  CHECK(net_run_tensors(context, &in, 1, &out, 0) == NNCC_ERROR_ARGUMENT);
  out.data = (char*)output + 1;
  CHECK(net_run_tensors(context, &in, 1, &out, 1) == NNCC_ERROR_ARGUMENT);
  in.shape[0] = -1;
  CHECK(net_run_tensors(context, &in, 1, &out, 1) == NNCC_ERROR_SHAPE);
  CHECK(strcmp(net_error(context),
               "input 'x' has shape [-1, 16, 24, 24], but the model needs [1, 16, 24, 24]") == 0);
  in.rank = 99;
  CHECK(net_run_tensors(context, &in, 1, &out, 1) == NNCC_ERROR_SHAPE);
  in.dtype = NNCC_UINT8;
  CHECK(net_run_tensors(context, &in, 1, &out, 1) == NNCC_ERROR_TYPE);
  CHECK(strcmp(net_error(context), "input 'x' has uint8, but the model needs float32") == 0);
  run_and_compare(context);
  net_destroy(context);

  const net_options blank = {0};
  CHECK(net_create(&blank, &context) == NNCC_ERROR_ARGUMENT && context == NULL);
  CHECK(net_create(NULL, NULL) == NNCC_ERROR_ARGUMENT);
  net_destroy(NULL);
}

static void the_model_describes_itself(void) {
  const nncc_network_info* info = net_info();
  CHECK(info->size == sizeof *info && strcmp(info->name, "net") == 0);
  CHECK(info->input_count == NET_INPUT_COUNT && info->output_count == NET_OUTPUT_COUNT);
  const nncc_tensor_info* x = info->inputs[0];
  CHECK(x->size == sizeof *x && strcmp(x->name, NET_INPUT0_NAME) == 0 && x->dtype == NNCC_FLOAT32);
  CHECK(x->rank == 4 && x->shape[1] == 16 && x->bytes == NET_INPUT0_BYTES && x->scale_count == 0);
  CHECK(info->outputs[0]->shape[1] == 10);
}

#define NAMED(check) {#check, check}
static const struct {
  const char* name;
  void (*run)(void);
} CHECKS[] = {NAMED(any_thread_count),
              NAMED(every_thread_computes_its_part),
              NAMED(idle_threads_sleep_and_end),
              NAMED(one_cpu_means_one_thread),
              NAMED(callers_memory_and_threads),
              NAMED(contexts_at_once_on_small_stacks),
              NAMED(eight_contexts_for_ten_thousand_calls),
              NAMED(after_fork),
              NAMED(only_element_alignment),
              NAMED(float_mode_is_the_callers_again),
              NAMED(mistakes_are_statuses),
              NAMED(the_model_describes_itself)};

/* With no argument, lists the checks. */
int main(int argc, char** argv) {
  net_context* context = NULL;
  net_options options = NET_OPTIONS_INIT;
  options.threads = 1;
  const nncc_status status = net_create(&options, &context);
  if (status != NNCC_OK) return printf("status %d: %s\n", status, net_status_string(status)) < 0;
  for (int i = 0; i < NET_INPUT0_ELEMENTS; ++i) input[i] = (float)(i * 7919 % 101) / 50 - 1;
  CHECK(net_run(context, input, expected) == NNCC_OK && expected[0] != 0);
  net_destroy(context);

  for (size_t i = 0; i < sizeof CHECKS / sizeof *CHECKS; ++i) {
    if (argc > 1 && strcmp(argv[1], CHECKS[i].name) != 0) continue;
    if (argc > 1) CHECKS[i].run();
    puts(CHECKS[i].name);
  }
  return 0;
}
