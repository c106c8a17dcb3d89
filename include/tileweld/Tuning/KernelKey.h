// What identifies a kernel, whatever it and its tensors are named.

#ifndef TILEWELD_TUNING_KERNELKEY_H
#define TILEWELD_TUNING_KERNELKEY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <string>
#include <vector>

namespace tileweld {

struct KernelKey {
  /// Of a fused kernel. Symbolic extents count as their typical size.
  static KernelKey get(mlir::func::FuncOp kernel);

  /// How far apart the shapes are, as a sum of logarithms of ratios; infinite
  /// for another structure.
  double getDistance(const KernelKey &other) const;

  /// A digest of the ops, types, constants and axes.
  std::string hash;
  /// The same without extents and constants, which other shapes share.
  std::string structure;
  /// The extents of the largest tensor.
  std::vector<int64_t> shape;
  /// The size of the arguments and results.
  int64_t bytes = 0;
};

} // namespace tileweld

#endif // TILEWELD_TUNING_KERNELKEY_H
