// What a library records about its fusions, so that it can be profiled.

#ifndef TILEWELD_DRIVER_FUSIONFACTS_H
#define TILEWELD_DRIVER_FUSIONFACTS_H

#include "tileweld/Dialect/TW/TWOps.h"
#include "tileweld/Runtime/Manifest.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tileweld {

FusionFacts describeFusion(FusionOp fusion);

/// Adds each fusion's position to its location, which its tasks inherit.
void numberFusions(mlir::func::FuncOp kernel);
/// That number, for each call of a task in a distributed kernel. A chain is
/// timed as a whole, so its last fusion gets the work of the others too.
std::vector<unsigned> assignTasks(mlir::func::FuncOp kernel,
                                  llvm::MutableArrayRef<FusionFacts> fusions);

} // namespace tileweld

#endif // TILEWELD_DRIVER_FUSIONFACTS_H
