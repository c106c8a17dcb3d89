// Rewrites that steer LLVM's code generator around its faults and weak spots.

#ifndef TILEWELD_LIB_TARGET_WORKAROUNDS_H
#define TILEWELD_LIB_TARGET_WORKAROUNDS_H

#include "llvm/IR/Function.h"

namespace tileweld {

/// LLVM 22 for AArch64 stores the wrong bytes of a `<3 x i8>` that was
/// truncated from 64-bit lanes.
void splitThreeByteStores(llvm::Function &function);

/// A vector whose length is no power of two passes from one block to another
/// lane by lane, which makes a loop with 48 accumulators many times slower than
/// one with 64. This pads such vectors for the passage.
void padVectorsBetweenBlocks(llvm::Function &function);

/// LLVM 22 for AVX-512 aborts on some shuffles of more bools than a mask
/// register holds. This shuffles them as bytes.
void widenLongBoolShuffles(llvm::Function &function);

} // namespace tileweld

#endif // TILEWELD_LIB_TARGET_WORKAROUNDS_H
