// The order in which a CPU's micro-kernel reads the weights of a product.

#ifndef TILEWELD_LIB_TRANSFORMS_PANELS_H
#define TILEWELD_LIB_TRANSFORMS_PANELS_H

#include "tileweld/Dialect/TW/TensorExpr.h"
#include "tileweld/Schedule/TargetDescription.h"

namespace tileweld {

/// A weight is matrices of `terms` by `columns`, or the other way round. Its
/// panels are matrices x columns/width x terms/group x width x group.
struct Panels {
  /// The micro-kernel's.
  int64_t getUsualWidth(const TargetDescription &target,
                        mlir::Type weight) const;
  /// The usual one, if that divides the columns, and else all of them.
  void chooseWidth(const TargetDescription &target, mlir::Type weight);
  TensorExpr pack(TensorExpr weight) const;
  /// The weight's elements in their first order, but not in its shape.
  /// `isStored` keeps `panels` from being fused with what reads the result.
  TensorExpr unpack(TensorExpr panels, bool isStored = false) const;

  Extent columns;
  Extent terms;
  bool hasColumnsFirst;
  int64_t group = 1;
  Extent width = 1;
};

/// Has `tw-hoist-constants` store this very value.
void markPrepared(TensorExpr constant);

} // namespace tileweld

#endif // TILEWELD_LIB_TRANSFORMS_PANELS_H
