// What each pass over the reduced loops does.

#ifndef TILEWELD_ANALYSIS_ROWPASSES_H
#define TILEWELD_ANALYSIS_ROWPASSES_H

#include "tileweld/Analysis/LoopNest.h"

namespace tileweld {

/// One walk over a row. A softmax has three: maximum, sum, and division.
struct RowPass {
  llvm::SmallVector<const NestOp *> reductions;
  /// The full-size outputs that it stores, by position.
  llvm::SmallVector<unsigned> outputs;
  /// The values that it computes and that a later pass needs too.
  llvm::SmallVector<const NestOp *> reused;
};

/// Plans the passes of a reduction or row program. Outputs are stored as early
/// as they are ready, but those in `storeLast` only by the last pass.
llvm::SmallVector<RowPass>
planRowPasses(const LoopNest &nest, llvm::ArrayRef<unsigned> storeLast = {});

/// The bytes that the reused values take for each element of a row.
int64_t getReusedBytesPerElement(const LoopNest &nest);

} // namespace tileweld

#endif // TILEWELD_ANALYSIS_ROWPASSES_H
