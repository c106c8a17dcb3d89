// Reads what the host must do from an outlined kernel.

#ifndef TILEWELD_LIB_DRIVER_LAUNCHES_H
#define TILEWELD_LIB_DRIVER_LAUNCHES_H

#include "tileweld/Target/GPULibrary.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tileweld {

SizeExpr toSizeExpr(mlir::AffineExpr expr);

/// The kernel must be as `tw-emit-gpu-tiles` leaves it.
std::vector<GPULaunch> describeLaunches(mlir::func::FuncOp kernel);

} // namespace tileweld

#endif // TILEWELD_LIB_DRIVER_LAUNCHES_H
