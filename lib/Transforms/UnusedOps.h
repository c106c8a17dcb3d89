#ifndef TILEWELD_LIB_TRANSFORMS_UNUSEDOPS_H
#define TILEWELD_LIB_TRANSFORMS_UNUSEDOPS_H

#include "mlir/IR/Block.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tileweld {

inline void eraseUnusedOps(mlir::Block &block) {
  for (mlir::Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (mlir::isOpTriviallyDead(&op))
      op.erase();
}

} // namespace tileweld

#endif // TILEWELD_LIB_TRANSFORMS_UNUSEDOPS_H
