#pragma once

#include "runtime/description.h"

/// A row pipeline runs several phases together. Each is a stage, whose tasks come in bands. Before
/// a band runs, the stage before it runs as many bands as that one needs. So only a window of each
/// tensor between two stages exists, and it slides along in a thread's scratch.
namespace nncc::runtime {

/// As nncc::Passage. Like a stage, it is only words, which generated code fills in.
struct Passage {
  intptr_t row_items;
  intptr_t rows;
  intptr_t lines;
  intptr_t line_bytes;
  intptr_t step;
  intptr_t offset;
  intptr_t span;

  /// Of the bytes that an item touches. Neither falls from one item to the next.
  int64_t begin(intptr_t item) const { return position(item, 0, 0); }
  int64_t end(intptr_t item) const { return position(item, span, 1); }

 private:
  /// An item that is wholly on the padding may still read the nearest line.
  int64_t position(intptr_t item, intptr_t ahead, intptr_t least) const {
    const auto row = static_cast<uint32_t>(item) / static_cast<uint32_t>(row_items);
    const uint32_t image = row / static_cast<uint32_t>(rows);
    const intptr_t most = lines - 1 + least;
    intptr_t line = static_cast<intptr_t>(row - image * rows) * step + offset + ahead;
    line = line < least ? least : line;
    return (int64_t{image} * lines + (line > most ? most : line)) * line_bytes;
  }
};

struct Stage {
  KernelFunction function;
  intptr_t tasks;
  intptr_t items;
  intptr_t band_tasks;
  intptr_t band_items;
  /// Where in scratch the window of its result is.
  intptr_t window_offset;
  intptr_t window_bytes;
  Passage read;
  Passage written;

  intptr_t bands() const { return tasks > 0 ? (items - 1) / band_items + 1 : 0; }
  int64_t begin(const Passage& passage, intptr_t band) const {
    return passage.begin(band * band_items);
  }
  int64_t end(const Passage& passage, intptr_t band) const {
    const intptr_t first = band * band_items;
    return passage.end((items - first < band_items ? items : first + band_items) - 1);
  }
};

/// Copies whole cache lines to a lower address.
extern "C" [[gnu::noinline]] inline void nncc_move_down(char* to, const char* from,
                                                        intptr_t bytes) {
  using Line [[gnu::vector_size(kLineBytes), gnu::aligned(4), gnu::may_alias]] = int32_t;
  for (intptr_t at = 0; at < bytes; at += kLineBytes)
    *reinterpret_cast<Line*>(to + at) = *reinterpret_cast<const Line*>(from + at);
}

struct Pipeline {
  const Stage* stages;
  intptr_t stage_count;
  /// They share out the bands of the last stage.
  intptr_t tasks;
  char* const* bases;
  const Address* operands;
  char* scratch;
  Bookmark* bookmark;

  void run(int32_t first_task, int32_t end_task) const {
    const intptr_t last = stage_count - 1;
    if (bookmark->next_task != first_task) {
      for (intptr_t stage = 0; stage < last; ++stage) bookmark->windows[stage].next_band = -1;
    }
    const intptr_t bands = stages[last].bands();
    const auto first_band = [&](intptr_t task) {
      return bands / tasks * task + bands % tasks * task / tasks;
    };
    for (intptr_t band = first_band(first_task), end = first_band(end_task); band < end; ++band)
      run_band(last, band);
    bookmark->next_task = end_task;
  }

 private:
  /// Rows are moved before they have to be, if that frees this many times their size.
  static constexpr int64_t kCheapMove = 16;

  static int64_t line_start(int64_t position) { return position & -kLineBytes; }

  char* start_of_result(intptr_t stage) const {
    // Far outside the scratch, so it is only a number until a position is added again.
    const uintptr_t start = reinterpret_cast<uintptr_t>(scratch + stages[stage].window_offset) -
                            static_cast<uintptr_t>(bookmark->windows[stage].origin);
    return reinterpret_cast<char*>(start);  // NOLINT(performance-no-int-to-ptr)
  }

  void run_band(intptr_t index, intptr_t band) const {
    const Stage& stage = stages[index];
    if (index > 0) {
      fill(index - 1, stage.begin(stage.read, band), stage.end(stage.read, band));
      bookmark->source = start_of_result(index - 1);
    }
    if (index + 1 < stage_count) bookmark->target = start_of_result(index);
    const intptr_t first = band * stage.band_tasks;
    const intptr_t end =
        stage.tasks - first < stage.band_tasks ? stage.tasks : first + stage.band_tasks;
    stage.function(bases, operands, scratch, static_cast<int32_t>(first), static_cast<int32_t>(end),
                   bookmark);
  }

  /// The first band that writes anything from `position` on.
  static intptr_t band_at(const Stage& stage, int64_t position) {
    intptr_t low = 0;
    for (intptr_t high = stage.bands(); low < high;) {
      const intptr_t middle = low + (high - low) / 2;
      if (stage.end(stage.written, middle) > position) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  /// Brings these bytes of a stage's result into its window.
  void fill(intptr_t index, int64_t begin, int64_t end) const {
    const Stage& stage = stages[index];
    Bookmark::Window& window = bookmark->windows[index];
    if (window.next_band < 0) window = {0, 0, band_at(stage, begin)};
    for (const intptr_t bands = stage.bands(); window.next_band < bands; ++window.next_band) {
      const int64_t band_begin = stage.begin(stage.written, window.next_band);
      if (band_begin >= end) return;
      const int64_t band_end = stage.end(stage.written, window.next_band);
      make_room(index, band_begin < begin ? band_begin : begin, band_end < end ? end : band_end);
      run_band(index, window.next_band);
      window.end = band_end;
    }
  }

  /// May drop what is before `begin`.
  void make_room(intptr_t index, int64_t begin, int64_t end) const {
    const Stage& stage = stages[index];
    Bookmark::Window& window = bookmark->windows[index];
    const int64_t freed = line_start(begin) - window.origin;
    const int64_t kept = window.end - line_start(begin);
    if (freed == 0 || (end - window.origin <= stage.window_bytes && kept * kCheapMove > freed))
      return;
    char* const start = scratch + stage.window_offset;
    if (kept > 0) nncc_move_down(start, start + freed, static_cast<intptr_t>(kept));
    window.origin += freed;
  }
};

}  // namespace nncc::runtime
