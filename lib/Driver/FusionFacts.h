// What a library records about its fusions, so that it can be profiled.

#ifndef TILEWELD_LIB_DRIVER_FUSIONFACTS_H
#define TILEWELD_LIB_DRIVER_FUSIONFACTS_H

#include "tileweld/Dialect/TW/TWOps.h"
#include "tileweld/Runtime/Manifest.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tileweld {

FusionFacts describeFusion(FusionOp fusion);

/// Adds each fusion's position to its location, which its tasks inherit.
void numberFusions(mlir::func::FuncOp kernel);
/// That number, for each call of a task in a distributed kernel.
std::vector<unsigned> getTaskFusions(mlir::func::FuncOp kernel);

} // namespace tileweld

#endif // TILEWELD_LIB_DRIVER_FUSIONFACTS_H
