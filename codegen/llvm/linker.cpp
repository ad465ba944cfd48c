#include "codegen/llvm/linker.h"

#include <lld/Common/Driver.h>

#include "support/workers.h"

LLD_HAS_DRIVER(coff)
LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(macho)

namespace nncc {
namespace {

/// Threads would not pay.
std::vector<const char*> first_words(ObjectFormat format) {
  if (format == ObjectFormat::Elf) return {"ld.lld", "--threads=1"};
  if (format == ObjectFormat::MachO) return {"ld64.lld", "--threads=1"};
  return {"lld-link", "/threads:1", "/lldignoreenv"};
}

void link(ObjectFormat format, const std::vector<std::string>& arguments) {
  std::vector<const char*> words = first_words(format);
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::DriverDef drivers[] = {{lld::Gnu, &lld::elf::link},
                                    {lld::Darwin, &lld::macho::link},
                                    {lld::WinLink, &lld::coff::link}};
  if (lld::lldMain(words, stream, stream, drivers).retCode == 0) return;
  if (messages.find("undefined symbol") != std::string::npos) bug(messages);
  fail("cannot link: {}", messages);
}

}  // namespace

void run_linker(ObjectFormat format, const std::vector<std::string>& arguments) {
  // LLD has global state, and may exit.
  run_in_worker([&] { link(format, arguments); });
}

}  // namespace nncc
