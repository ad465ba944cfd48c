// Draws a square, and asks the network what it is.

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include "shapes.h"

int main() {
  constexpr int kSide = 20;
  std::vector<float> picture(SHAPES_INPUT0_ELEMENTS);
  for (int i = 4; i <= 15; ++i) {
    picture[4 * kSide + i] = picture[15 * kSide + i] = 1;
    picture[i * kSide + 4] = picture[i * kSide + 15] = 1;
  }

  shapes_model model;
  std::array<float, SHAPES_OUTPUT0_ELEMENTS> probabilities{};
  if (const nncc_status status = model.run(picture, probabilities)) {
    std::fprintf(stderr, "%s\n", shapes_status_string(status));
    return 1;
  }
  const char* const names[] = {"circle", "square", "diamond", "cross"};
  const auto best = std::max_element(probabilities.begin(), probabilities.end());
  std::printf("That is a %s.\n", names[best - probabilities.begin()]);
}
