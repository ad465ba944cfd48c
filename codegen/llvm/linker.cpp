#include "codegen/llvm/linker.h"

#include <lld/Common/Driver.h>

#include "codegen/workers.h"

LLD_HAS_DRIVER(coff)
LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(macho)

namespace nncc {
namespace {

/// Threads would not pay, and a mapped output turns a full disk into a crash.
std::vector<const char*> first_words(ObjectFormat format) {
  if (format == ObjectFormat::Elf) return {"ld.lld", "--threads=1", "--no-mmap-output-file"};
  if (format == ObjectFormat::MachO) return {"ld64.lld", "--threads=1"};
  return {"lld-link", "/threads:1", "/lldignoreenv"};
}

std::string link(ObjectFormat format, const std::vector<std::string>& arguments) {
  std::vector<const char*> words = first_words(format);
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::DriverDef drivers[] = {{lld::Gnu, &lld::elf::link},
                                    {lld::Darwin, &lld::macho::link},
                                    {lld::WinLink, &lld::coff::link}};
  if (lld::lldMain(words, stream, stream, drivers).retCode == 0) return {};
  if (messages.find("undefined symbol") != std::string::npos) bug(messages);
  fail("cannot link: {}", messages);
}

}  // namespace

void run_linker(ObjectFormat format, const std::vector<std::string>& arguments) {
  // LLD has global state, and may exit.
  run_in_workers(
      1, 1, [&](int64_t) { return link(format, arguments); }, [](int64_t, const std::string&) {});
}

}  // namespace nncc
