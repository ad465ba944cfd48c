// The driver of pipelines, on stages that only check what they are given.
#include "schedules/sweep.h"

#include "runtime/pipeline.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

/// A window over pictures, whose sizes may be open.
struct Geometry {
  Passage passage;
  int64_t band_items = 1;
  SymbolValues values;

  Dim items() const { return passage.images * passage.rows.count * passage.row_items; }
  runtime::Passage at_run_time() const {
    return {passage.row_items.evaluate(values),
            passage.rows.count.evaluate(values),
            passage.lines.evaluate(values),
            passage.line_bytes.evaluate(values),
            passage.rows.step,
            passage.rows.offset,
            passage.rows.span};
  }
  runtime::Stage stage() const {
    const int64_t count = items().evaluate(values);
    return {nullptr, count, count, band_items, band_items, 0, 0, at_run_time(), at_run_time()};
  }
};

Reach random_reach(Random& random, const Dim& size, bool is_written) {
  const int64_t step = random.pick({1, 1, 2, 3, 6});
  if (is_written) return {ceil_div(size, step), step, 0, step};
  const int64_t span = random.between(1, 8);
  const int64_t before = random.between(0, span + 1);
  const int64_t after = std::max(random.between(0, span), span - before - size.lowest());
  return {(size + before + after - span) / step + 1, step, -before, span};
}

Geometry random_geometry(Random& random, const Layout& tensor, bool is_written) {
  std::vector<Reach> reaches = {random_reach(random, tensor.sizes[1], is_written)};
  if (random.one_in(2)) reaches.push_back(random_reach(random, tensor.sizes[2], is_written));
  return {Passage::over(Region::result(), tensor, reaches).value(), random.pick({1, 2, 3, 8, 25})};
}

TEST(Passage, BoundsTheBytesOfEveryBandAtEverySize) {
  Random random;
  for (int64_t round = 0; round < rounds(3000) && !HasFailure(); ++round) {
    SymbolValues values;
    const auto size = [&](const std::string& name, int64_t most) -> Dim {
      const Symbol symbol{name, random.between(1, most - 1), most};
      values[name] = random.pick({symbol.lowest, most, random.between(symbol.lowest, most)});
      return random.one_in(2) ? Dim(Formula::of(symbol)) : Dim(values[name]);
    };
    const Layout tensor =
        Layout::dense(DType::UInt8, {size("n", 4), size("h", 20), size("w", 20), 5});
    Geometry geometry = random_geometry(random, tensor, random.one_in(3));
    geometry.values = values;
    const runtime::Stage stage = geometry.stage();
    for (int64_t band = 0; band < stage.bands(); ++band) {
      ASSERT_LE(stage.end(stage.read, band) - stage.begin(stage.read, band),
                geometry.passage.most_bytes(geometry.band_items))
          << "round " << round;
    }
  }
}

/// Two stages. The first writes a number that depends on its place, and the second looks for it.
struct Trial {
  std::array<runtime::Stage, 2> stages{};
  std::vector<char> scratch;
  int64_t written_items = 0;
  int64_t read_items = 0;

  static char mark(int64_t position) { return static_cast<char>(position * 7 % 251); }

  char& at(char* start, int64_t position) {
    const auto offset =
        reinterpret_cast<intptr_t>(start) + position - reinterpret_cast<intptr_t>(scratch.data());
    return scratch.at(offset);
  }

  /// Each item writes its share of the columns of its lines.
  void write(int64_t item, char* target) {
    const runtime::Passage& passage = stages[0].written;
    for (int64_t position = passage.begin(item); position < passage.end(item); ++position) {
      if (position % passage.line_bytes % passage.row_items == item % passage.row_items)
        at(target, position) = mark(position);
    }
    ++written_items;
  }

  void read(int64_t item, char* source) {
    const runtime::Passage& passage = stages[1].read;
    for (int64_t position = passage.begin(item); position < passage.end(item); ++position)
      ASSERT_EQ(at(source, position), mark(position)) << "item " << item;
    ++read_items;
  }

  template <bool kWrites>
  static void call(char* const* bases, const runtime::Address* /*operands*/, char* /*scratch*/,
                   int32_t first, int32_t end, runtime::Bookmark* bookmark) {
    Trial& trial = *reinterpret_cast<Trial*>(bases[0]);
    for (int32_t item = first; item < end; ++item)
      kWrites ? trial.write(item, bookmark->target) : trial.read(item, bookmark->source);
  }
};

TEST(Pipeline, GivesEachBandItsRowsWithinTheWindow) {
  Random random;
  for (int64_t round = 0; round < rounds(1000) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const Layout tensor = Layout::dense(
        DType::UInt8, {random.pick({1, 1, 3}), random.between(1, 40), random.between(1, 20), 5});
    const Geometry writer = random_geometry(random, tensor, true);
    const Geometry reader = random_geometry(random, tensor, false);
    Trial trial{{writer.stage(), reader.stage()}};
    trial.stages[0].function = Trial::call<true>;
    trial.stages[1].function = Trial::call<false>;
    trial.stages[0].window_bytes =
        round_up(writer.passage.most_bytes(writer.band_items) +
                     reader.passage.most_bytes(reader.band_items) + runtime::kLineBytes,
                 runtime::kLineBytes);
    trial.scratch.resize(trial.stages[0].window_bytes);

    char* const base = reinterpret_cast<char*>(&trial);
    runtime::Bookmark bookmark;
    const int64_t tasks = random.between(1, trial.stages[1].bands());
    const runtime::Pipeline pipeline{trial.stages.data(),  2,        tasks, &base, nullptr,
                                     trial.scratch.data(), &bookmark};
    for (int32_t task = 0; task < tasks; ++task) pipeline.run(task, task + 1);
    EXPECT_EQ(trial.read_items, trial.stages[1].items);
    EXPECT_LE(trial.written_items, trial.stages[0].items) << "a row was computed twice";
    for (auto task = static_cast<int32_t>(tasks); task > 0; --task) {
      std::ranges::fill(trial.scratch, -1);
      pipeline.run(task - 1, task);
    }
    EXPECT_EQ(trial.read_items, 2 * trial.stages[1].items);
  }
}

}  // namespace
}  // namespace nncc::testing
