// Emits one pass over the reduced loops.

#ifndef TILEWELD_LIB_CONVERSION_CPU_ROWWALKER_H
#define TILEWELD_LIB_CONVERSION_CPU_ROWWALKER_H

#include "../Elements/Accumulator.h"
#include "../Elements/Loops.h"

#include "tileweld/Analysis/RowPasses.h"

namespace tileweld::cpu {

/// For each value that a row program keeps, its buffer.
using KeptBuffers = llvm::DenseMap<const NestOp *, mlir::Value>;

/// Walks `ranges` of the reduced loops for the rows of one step of the parallel
/// ones, storing the pass's outputs and kept values. Returns the total of each
/// of its reductions, in the reduction's own type or in its wide one.
Carried emitRowPass(const ElementGenerator &rows, const RowPass &pass,
                    const Ranges &ranges, const KeptBuffers &kept);

} // namespace tileweld::cpu

#endif // TILEWELD_LIB_CONVERSION_CPU_ROWWALKER_H
