#include "packaging/archive.h"

#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/MachOUniversalWriter.h>
#include <llvm/Support/Path.h>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/errors.h"

namespace nncc {

using llvm::object::Archive;

void write_archive(const Path& archive, std::span<const Path> members, const Platform& platform) {
  std::vector<llvm::NewArchiveMember> entries;
  for (const Path& path : members) {
    llvm::NewArchiveMember& entry =
        entries.emplace_back(or_bug(llvm::NewArchiveMember::getFile(path.string(), true)));
    entry.MemberName = llvm::sys::path::filename(entry.MemberName);
  }
  Archive::Kind kind = platform.system == System::Msvc ? Archive::K_COFF : Archive::K_GNU;
  if (platform.format() == ObjectFormat::MachO) kind = Archive::K_DARWIN;
  write_through_stream(archive, [&](llvm::raw_pwrite_stream& stream) {
    or_bug(llvm::writeArchiveToStream(stream, entries, llvm::SymtabWritingMode::NormalSymtab, kind,
                                      /*Deterministic=*/true, /*Thin=*/false));
  });
}

void write_universal_archive(const Path& universal, std::span<const Path> archives) {
  std::vector<llvm::object::OwningBinary<llvm::object::Binary>> files;
  std::vector<llvm::object::Slice> slices;
  for (const Path& path : archives) {
    files.push_back(or_bug(llvm::object::createBinary(path.string())));
    slices.push_back(
        or_bug(llvm::object::Slice::create(*llvm::cast<Archive>(files.back().getBinary()))));
  }
  write_through_stream(universal, [&](llvm::raw_pwrite_stream& stream) {
    if (llvm::Error error = llvm::object::writeUniversalBinaryToStream(slices, stream))
      throw UserError(llvm::toString(std::move(error)), "--weights=external");
  });
}

}  // namespace nncc
