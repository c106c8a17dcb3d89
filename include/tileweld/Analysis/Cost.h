// Rough, target-independent measures of a fusion's work.

#ifndef TILEWELD_ANALYSIS_COST_H
#define TILEWELD_ANALYSIS_COST_H

#include "tileweld/Analysis/LoopNest.h"

namespace tileweld {

/// The time that `op` takes for one register of elements, counted in additions.
int64_t getOpCost(mlir::Operation *op);

/// Whether `op` costs clearly more than loading its result would.
bool isExpensive(mlir::Operation *op);

/// How often each element of `op` is computed. Loops inside all of its own
/// don't count, because it is hoisted out of them.
int64_t getRepeats(const LoopNest &nest, const NestOp &op);

/// The sum of `getOpCost` over every element that the nest computes.
double getArithmeticCost(const LoopNest &nest);

int64_t getBytesRead(const LoopNest &nest);
int64_t getBytesWritten(const LoopNest &nest);

} // namespace tileweld

#endif // TILEWELD_ANALYSIS_COST_H
