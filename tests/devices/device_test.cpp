#include "devices/address.h"
#include "devices/facts.h"
#include "devices/throttling.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

TEST(DeviceAddress, ReadsUsersHostsAndPorts) {
  using Kind = DeviceAddress::Kind;
  const std::pair<std::string, DeviceAddress> cases[] = {
      {"ssh://board", {Kind::Ssh, "board"}},
      {"ssh://pi@board.local:2222", {Kind::Ssh, "pi@board.local", 2222}},
      {"ssh://pi@[fe80::1%eth0]:22", {Kind::Ssh, "pi@fe80::1%eth0", 22}},
      {"ssh://[::1]", {Kind::Ssh, "::1"}},
      {"adb://", {Kind::Adb}},
      {"adb://192.0.2.7:5555", {Kind::Adb, "192.0.2.7:5555"}}};
  for (const auto& [text, address] : cases) {
    EXPECT_EQ(DeviceAddress::parse(text), address);
    EXPECT_EQ(to_string(address), text);
  }
}

TEST(DeviceAddress, RefusesWhatCouldBeAnOptionOrACommand) {
  for (const char* text : {"ssh://", "ssh://-V", "ssh://-l@board", "ssh://a b", "ssh://a;b",
                           "ssh://board:0", "ssh://board:70000", "ssh://board/path", "adb://-d"}) {
    EXPECT_THROW(DeviceAddress::parse(text), UsageError) << text;
  }
}

std::string x86_cpu(std::string_view vendor, int family, std::string_view flags) {
  return parse_facts(fmt::format("x86_64\n8\n\177ELF\2\nvendor_id\t: {}\ncpu family\t: {}\n"
                                 "flags\t\t: sse2 pni ssse3 sse4_1 sse4_2 {}\n",
                                 vendor, family, flags))
      .cpu;
}

TEST(DeviceFacts, NameAnX86CpuOnlyIfItHasTheInstructions) {
  const std::string v3 = "avx avx2 fma f16c bmi1 bmi2 abm";
  const std::string v4 = v3 + " avx512f avx512dq avx512cd avx512bw avx512vl";
  EXPECT_EQ(x86_cpu("AuthenticAMD", 25, v3), "znver3");
  EXPECT_EQ(x86_cpu("AuthenticAMD", 25, v4), "znver4");
  EXPECT_EQ(x86_cpu("AuthenticAMD", 25, "avx"), "x86-64-v2");
  EXPECT_EQ(x86_cpu("GenuineIntel", 6, v3 + " adx clflushopt"), "skylake");
  EXPECT_EQ(x86_cpu("GenuineIntel", 6, v4 + " avx512_vnni"), "cascadelake");
  EXPECT_EQ(x86_cpu("CentaurHauls", 7, v3), "x86-64-v3");
}

TEST(DeviceFacts, TellA32BitSystemOnA64BitKernel) {
  const DeviceFacts facts =
      parse_facts("aarch64\n4\n\177ELF\1\nCPU implementer\t: 0x41\nCPU part\t: 0xd03\n");
  EXPECT_EQ(facts.word_bits, 32);
  EXPECT_EQ(facts.cpus, 4);
  EXPECT_EQ(facts.cpu, "cortex-a53");
  EXPECT_THAT([] { parse_facts("arm64\n\n\n"); }, refuses_with("does not run Linux"));
}

TEST(DeviceFacts, HaveTheFeaturesOfAllCoresAndCountTheFastOnes) {
  std::string answer = "aarch64\n3\n\177ELF\2\n";
  for (const char* core : {"0\nFeatures : asimd asimddp", "1\nFeatures : asimd", "2"})
    answer += fmt::format("processor : {}\nCPU implementer : 0x61\nCPU part : 0x022\n", core);
  const DeviceFacts facts = parse_facts(answer + "capacity: 400\ncapacity: 1024\ncapacity: 990\n");
  EXPECT_EQ(facts.flags, std::set<std::string>{"asimd"});
  EXPECT_EQ(facts.cpus, 3);
  EXPECT_EQ(facts.fast_cpus, 2);
}

TEST(ThrottleWatch, ComparesWithTheFastestPaceSoFar) {
  ThrottleWatch watch;
  // A clock that ramps up, wanders, falls from 1500 to 1000 MHz, and recovers.
  for (const auto& [pace, is_throttled] :
       {std::pair(2.5, false), {1.0, false}, {1.1, false}, {1.5, true}, {1.02, false}}) {
    watch.note(pace);
    EXPECT_EQ(watch.is_throttled(), is_throttled) << pace;
  }
}

}  // namespace
}  // namespace nncc::testing
