/* A program that takes its signals with sigwait, and blocks them only after it has a context. */
#define _GNU_SOURCE

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net.h"

/* Of each thread but this one, the signals that it does not block. */
static void print_open_signals(void) {
  DIR* tasks = opendir("/proc/self/task");
  for (const struct dirent* task; (task = readdir(tasks)) != NULL;) {
    if (task->d_name[0] == '.' || atoi(task->d_name) == getpid()) continue;
    char text[300], state = 'R';
    unsigned long long blocked = 0;
    /* A thread blocks more while it starts. */
    while (state != 'S') {
      snprintf(text, sizeof text, "/proc/self/task/%s/status", task->d_name);
      FILE* file = fopen(text, "r");
      while (fgets(text, sizeof text, file) != NULL) {
        sscanf(text, "State: %c", &state);
        sscanf(text, "SigBlk: %llx", &blocked);
      }
      fclose(file);
      usleep(1000);
    }
    for (int number = 1; number <= 64; ++number) {
      const int is_the_librarys = number >= 32 && number < SIGRTMIN;
      if ((blocked >> (number - 1) & 1) == 0 && !is_the_librarys) printf("%d ", number);
    }
    puts("");
  }
  closedir(tasks);
}

int main(int argc, char** argv) {
  (void)argv;
  alarm(120);
  sigset_t before, after, awaited;
  sigemptyset(&before);
  sigaddset(&before, SIGUSR2);
  sigaddset(&before, SIGRTMIN + 2);
  pthread_sigmask(SIG_SETMASK, &before, NULL);

  net_options options = NET_OPTIONS_INIT;
  options.threads = 3;
  net_context* context = NULL;
  if (net_create(&options, &context) != NNCC_OK) return 1;
  pthread_sigmask(SIG_SETMASK, NULL, &after);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (sigismember(&before, number) != sigismember(&after, number)) return 2;
  }
  /* This waits until every thread has taken one of the C library's own signals. */
  if (setuid(getuid()) != 0) return 3;
  if (argc > 1) print_open_signals();

  const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGRTMIN, SIGRTMIN + 9};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; ++i) {
    int taken = 0;
    sigemptyset(&awaited);
    sigaddset(&awaited, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    kill(getpid(), numbers[i]);
    usleep(10000);
    if (sigwait(&awaited, &taken) != 0 || taken != numbers[i]) return 4;
  }
  net_destroy(context);
  puts("alive");
  return 0;
}
