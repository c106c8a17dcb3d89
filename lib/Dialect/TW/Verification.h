// Checks that several ops' verifiers share.

#ifndef TILEWELD_LIB_DIALECT_TW_VERIFICATION_H
#define TILEWELD_LIB_DIALECT_TW_VERIFICATION_H

#include "tileweld/Dialect/TW/TWOps.h"

#include "mlir/IR/TypeUtilities.h"

namespace tileweld {

inline mlir::LogicalResult verifyAxis(mlir::Operation *op, int64_t axis,
                                      int64_t rank) {
  if (axis >= 0 && axis < rank)
    return mlir::success();
  return op->emitOpError() << "axis " << axis
                           << " is out of range for an operand of rank "
                           << rank;
}

/// Checks that the result has the elements of the first operand.
inline mlir::LogicalResult verifySameElements(mlir::Operation *op) {
  mlir::Type from = mlir::getElementTypeOrSelf(op->getOperand(0));
  mlir::Type to = mlir::getElementTypeOrSelf(op->getResult(0));
  if (from == to)
    return mlir::success();
  return op->emitOpError() << "cannot change the element type from " << from
                           << " to " << to << "; use tw.cast";
}

inline mlir::LogicalResult verifyResultShape(mlir::Operation *op,
                                             const Shape &expected) {
  Shape declared = getShape(op->getResult(0));
  if (declared == expected)
    return mlir::success();
  return op->emitOpError() << "result has shape " << toString(declared)
                           << ", but the operands give " << toString(expected);
}

} // namespace tileweld

#endif // TILEWELD_LIB_DIALECT_TW_VERIFICATION_H
