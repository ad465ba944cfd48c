#pragma once

namespace llvm {
class Module;
}

/// What a platform expects of any code that is linked into a program.
namespace nncc {

/// A linker protects a program's branches and returns only if every object says that it conforms,
/// even one with no code. The module must have its triple.
void protect_control_flow(llvm::Module& module);

/// On Armv7, has the object link into programs of either convention for floats, none of which it
/// takes or passes by value.
void suit_both_float_conventions(llvm::Module& module);

/// Android aligns an asset to 4 bytes, and Armv7 faults on a load that was promised more.
void expect_word_alignment_only(llvm::Module& module);

}  // namespace nncc
