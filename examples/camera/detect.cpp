// usage: detect [FILE]. Reads NV12 frames from a file or a pipe, and prints the objects in each.

#include <cstdint>
#include <cstdio>
#include <vector>

#include "detector.h"

int main(int argc, char** argv) {
  constexpr float kLeastScore = 0.25F;
  constexpr int kLumaShape[] = DETECTOR_INPUT0_SHAPE;
  constexpr int kHeight = kLumaShape[1];
  constexpr int kWidth = kLumaShape[2];
  constexpr int kTableShape[] = DETECTOR_OUTPUT0_SHAPE;
  constexpr int kColumns = kTableShape[DETECTOR_OUTPUT0_RANK - 1];
  static_assert(kColumns == 6,
                "the model must give rows of corners, a score and a class; see docs/cameras.md");

  std::FILE* const camera = argc > 1 ? std::fopen(argv[1], "rb") : stdin;
  if (camera == nullptr) {
    std::perror(argv[1]);
    return 1;
  }
  detector_model model;
  std::vector<uint8_t> frame(DETECTOR_INPUT0_BYTES + DETECTOR_INPUT1_BYTES);
  std::vector<float> table(DETECTOR_OUTPUT0_ELEMENTS);
  // Each plane may lie anywhere. One with padded rows is given as {bytes, stride}.
  const nncc_image luma({frame.data(), DETECTOR_INPUT0_BYTES});
  const nncc_image chroma({frame.data() + DETECTOR_INPUT0_BYTES, DETECTOR_INPUT1_BYTES});

  for (long number = 0; std::fread(frame.data(), frame.size(), 1, camera) == 1; ++number) {
    nncc_status status = model.run(luma, chroma, table);
    for (size_t i = 0; status == NNCC_OK && i < table.size(); i += kColumns) {
      float* const row = &table[i];
      if (row[4] < kLeastScore) continue;
      status = detector_boxes_to_frame(0, kWidth, kHeight, row, 1);
      std::printf("frame %ld: class %.0f, score %.2f, from (%.0f, %.0f) to (%.0f, %.0f)\n", number,
                  row[5], row[4], row[0], row[1], row[2], row[3]);
    }
    if (status != NNCC_OK) {
      std::fprintf(stderr, "%s\n", detector_status_string(status));
      return 1;
    }
    std::fflush(stdout);
  }
}
