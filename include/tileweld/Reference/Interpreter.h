// A plain interpreter of `tw` kernels that shares no code with the emitters.
//
// It takes a kernel at any stage from `tw-decompose` to `tw-schedule`, one
// input for each argument, and the values of the symbols. It gives one entry
// for each of the function's results, and reports errors as diagnostics.

#ifndef TILEWELD_REFERENCE_INTERPRETER_H
#define TILEWELD_REFERENCE_INTERPRETER_H

#include "tileweld/Runtime/Compare.h"
#include "tileweld/Runtime/Tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <vector>

namespace tileweld {

/// The results, with sums and functions computed in `double` and rounded once.
mlir::FailureOr<std::vector<Tensor>>
interpret(mlir::func::FuncOp kernel, llvm::ArrayRef<Tensor> inputs,
          llvm::ArrayRef<int64_t> dims = {});

/// Bounds on what any right build of the kernel can give. Each freedom that the
/// numerics allow (the order of a sum, an FMA, the error of a function) widens
/// an interval, and every later op carries it on. So an element may be far off
/// where a sum cancels or a comparison could tip, and by no bit where the
/// arithmetic leaves no choice.
mlir::FailureOr<std::vector<Bounds>>
boundResults(mlir::func::FuncOp kernel, llvm::ArrayRef<Tensor> inputs,
             llvm::ArrayRef<int64_t> dims = {}, bool fastMath = false);

} // namespace tileweld

#endif // TILEWELD_REFERENCE_INTERPRETER_H
