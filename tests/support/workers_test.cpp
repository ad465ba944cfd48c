#include "support/workers.h"

#include <csignal>

#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

auto running(std::string (*job)(int64_t)) {
  return [job] { run_in_workers(3, 2, job, [](int64_t, const std::string&) {}); };
}

TEST(Workers, ReturnEachResultFromAFreshProcess) {
  std::vector<std::string> results(5);
  int calls = 0;
  run_in_workers(
      5, 2, [&](int64_t job) { return std::string(job * 100000 + ++calls, 'x'); },
      [&](int64_t job, std::string result) { results[job] = std::move(result); });
  for (size_t job = 0; job < results.size(); ++job)
    EXPECT_EQ(results[job].size(), job * 100000 + 1);
}

TEST(Workers, KeepTheKindOfAnError) {
  EXPECT_THAT(running([](int64_t) -> std::string { fail("the model's fault"); }),
              refuses_with("the model's fault"));
  EXPECT_THAT(running([](int64_t) -> std::string { bug("our fault"); }),
              ThrowsMessage<InternalError>(HasSubstr("our fault")));
}

TEST(Workers, ContainACrash) {
  EXPECT_THAT(running([](int64_t) { return std::to_string(raise(SIGUSR1)); }),
              ThrowsMessage<InternalError>(HasSubstr("ended with signal")));
}

TEST(Workers, GiveUpOnAJobThatIsKilledTwice) {
  EXPECT_THAT(running([](int64_t) { return std::to_string(raise(SIGKILL)); }),
              ThrowsMessage<JobError>(HasSubstr("killed twice")));
}

}  // namespace
}  // namespace nncc::testing
