// What must hold of a `tw.tile` before it is emitted.

#ifndef TILEWELD_LIB_CONVERSION_ELEMENTS_TILEANALYSIS_H
#define TILEWELD_LIB_CONVERSION_ELEMENTS_TILEANALYSIS_H

#include "tileweld/Analysis/LoopNest.h"

namespace tileweld {

/// The tile's loop nest. Emits an error if the schedule or the operands do not
/// fit it, or if the schedule is for the other kind of target.
mlir::FailureOr<LoopNest> analyzeTile(TileOp tile, bool isForGPU);

} // namespace tileweld

#endif // TILEWELD_LIB_CONVERSION_ELEMENTS_TILEANALYSIS_H
