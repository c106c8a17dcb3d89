// Emits the loops of a tile, step by step.

#ifndef TILEWELD_LIB_CONVERSION_ELEMENTS_LOOPS_H
#define TILEWELD_LIB_CONVERSION_ELEMENTS_LOOPS_H

#include "ElementGenerator.h"

namespace tileweld {

/// The iterations of one loop to run. It begins at a multiple of the loop's
/// width, and ends at one or at the loop's end.
struct LoopRange {
  mlir::Value begin;
  mlir::Value end;
  /// The most iterations that it can have, if that is known.
  std::optional<int64_t> bound;
};
/// One range for each loop of the nest.
using Ranges = llvm::SmallVector<LoopRange, 4>;

Ranges getTileRanges(TileContext &context);

using Carried = IndexBuilder::Values;
using StepEmitter =
    llvm::function_ref<Carried(ElementGenerator &, mlir::ValueRange)>;

/// Nests `loops` and emits `body` for their full steps and again for each kind
/// of remainder. No step is masked: a remainder is just a narrower vector.
Carried emitLoops(const ElementGenerator &outer, llvm::ArrayRef<unsigned> loops,
                  const Ranges &ranges, mlir::ValueRange init,
                  StepEmitter body);
void emitLoops(const ElementGenerator &outer, llvm::ArrayRef<unsigned> loops,
               const Ranges &ranges,
               llvm::function_ref<void(ElementGenerator &)> body);

/// Cuts the range of `loop` into blocks of `size` iterations.
Carried
emitBlocks(TileContext &context, unsigned loop, int64_t size,
           const Ranges &ranges, mlir::ValueRange init,
           llvm::function_ref<Carried(const Ranges &, mlir::ValueRange)> body);

} // namespace tileweld

#endif // TILEWELD_LIB_CONVERSION_ELEMENTS_LOOPS_H
