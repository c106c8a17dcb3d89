// The attributes that a kernel has as a whole model, or as a part of one.

#ifndef TILEWELD_DIALECT_TW_MODEL_H
#define TILEWELD_DIALECT_TW_MODEL_H

#include "tileweld/Dialect/TW/Kernel.h"

namespace tileweld {

/// On an op of constants: `tw-hoist-constants` takes it, but not its users.
constexpr llvm::StringLiteral kPreparedAttr = "tw.prepared";
/// The private function that computes a split kernel's constant arguments.
constexpr llvm::StringLiteral kPrepareSymbol = "tw.prepare";
/// On a kernel that is cut from a larger one: how often that runs it.
constexpr llvm::StringLiteral kCountAttr = "tw.count";
/// On a kernel: a map of the symbols. A call must make no result negative.
constexpr llvm::StringLiteral kAssumesAttr = "tw.assumes";

inline bool isConstantArgument(mlir::func::FuncOp kernel, unsigned argument) {
  return kernel.getArgAttr(argument, kConstantAttr) != nullptr;
}

} // namespace tileweld

#endif // TILEWELD_DIALECT_TW_MODEL_H
