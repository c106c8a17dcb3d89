// Which of the fusions that are legal are also worth it.

#ifndef TILEWELD_LIB_TRANSFORMS_FUSIONPOLICY_H
#define TILEWELD_LIB_TRANSFORMS_FUSIONPOLICY_H

#include "tileweld/Analysis/LoopNest.h"

namespace tileweld {

/// Whether a copy of `op` for each user costs less than storing its result.
bool isFreeToRepeat(mlir::Operation *op);

/// Why a legal nest would be slower than its parts, or null.
const char *findDrawback(const LoopNest &nest);

} // namespace tileweld

#endif // TILEWELD_LIB_TRANSFORMS_FUSIONPOLICY_H
