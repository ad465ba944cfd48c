/* Draws a circle, asks the network what it is, and times the call. `./dev demo` builds this. */
#define _POSIX_C_SOURCE 199309L

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "shapes.h"

enum { SIDE = 20, RUNS = 1000 };

static const char* const CLASSES[SHAPES_OUTPUT0_ELEMENTS] = {"circle", "square", "diamond",
                                                             "cross"};

static void draw_circle(float* picture) {
  for (int y = 0; y < SIDE; ++y) {
    for (int x = 0; x < SIDE; ++x) {
      const int is_on_circle = fabs(hypot(x - 9.5, y - 9.5) - 7) < 0.7;
      picture[y * SIDE + x] = (float)is_on_circle;
      fputs(is_on_circle ? "##" : " .", stdout);
    }
    putchar('\n');
  }
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(void) {
  float picture[SHAPES_INPUT0_ELEMENTS];
  float probabilities[SHAPES_OUTPUT0_ELEMENTS];
  draw_circle(picture);

  shapes_context* context;
  nncc_status status = shapes_create(NULL, &context);
  const double start = microseconds();
  for (int run = 0; run < RUNS && status == NNCC_OK; ++run) {
    status = shapes_run(context, picture, probabilities);
  }
  const double each = (microseconds() - start) / RUNS;
  if (status != NNCC_OK) {
    fprintf(stderr, "%s: %s\n", shapes_status_string(status), shapes_error(context));
  }
  shapes_destroy(context);
  if (status != NNCC_OK) return 1;

  int best = 0;
  for (int i = 1; i < SHAPES_OUTPUT0_ELEMENTS; ++i) {
    if (probabilities[i] > probabilities[best]) best = i;
  }
  printf("That is a %s (%.1f%%). One run takes %.1f microseconds.\n", CLASSES[best],
         100 * probabilities[best], each);
  return 0;
}
