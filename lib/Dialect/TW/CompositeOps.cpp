#include "Verification.h"

#include "tileweld/Dialect/TW/ShapeInference.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace tileweld;

static LogicalResult verifyAxesOf(Operation *op, Value input,
                                  ArrayRef<int64_t> axes) {
  int64_t rank = cast<RankedTensorType>(input.getType()).getRank();
  int64_t previous = -1;
  for (int64_t axis : axes) {
    if (failed(verifyAxis(op, axis, rank)))
      return failure();
    if (axis <= previous)
      return op->emitOpError("axes must be strictly increasing");
    previous = axis;
  }
  return success();
}

static LogicalResult verifyInferred(Value result, llvm::Expected<Shape> shape,
                                    Type elementType) {
  Operation *op = result.getDefiningOp();
  if (!shape)
    return op->emitOpError(llvm::toString(shape.takeError()));
  if (getShape(result) == *shape && getElementTypeOrSelf(result) == elementType)
    return success();
  return op->emitOpError() << "declares " << result.getType()
                           << ", but its operands give "
                           << getTensorType(*shape, elementType);
}

LogicalResult SoftmaxOp::verify() {
  return verifyAxesOf(*this, getInput(), getAxes());
}

LogicalResult LogSoftmaxOp::verify() {
  return verifyAxesOf(*this, getInput(), getAxes());
}

LogicalResult NormalizeOp::verify() {
  if (failed(verifyAxesOf(*this, getInput(), getAxes())))
    return failure();
  return verifyInferred(getMean(),
                        collapseAxes(getShape(getInput()), getAxes()),
                        getElementTypeOrSelf(getInput()));
}

LogicalResult ArgReduceOp::verify() {
  if (getKind() != CombiningKind::Max && getKind() != CombiningKind::Min)
    return emitOpError("kind must be max or min");
  int64_t axis = getAxisAttr().getInt();
  if (failed(verifyAxesOf(*this, getInput(), axis)))
    return failure();
  Shape shape = getShape(getInput());
  if (shape[axis] == 0)
    return emitOpError("has no element to pick: the axis is empty");
  return verifyInferred(getResult(), dropAxes(shape, axis),
                        getType().getElementType());
}

LogicalResult ConcatOp::verify() {
  Type elementType = getType().getElementType();
  for (Value input : getInputs())
    if (getElementTypeOrSelf(input) != elementType)
      return emitOpError("operands and result must have one element type");
  auto shapes = llvm::map_to_vector(
      getInputs(), [](Value input) { return getShape(input); });
  return verifyInferred(
      getResult(),
      inferConcatShape(shapes, getAxisAttr().getInt(), getContext()),
      elementType);
}

LogicalResult MatmulOp::verify() {
  return verifyInferred(getResult(),
                        inferMatmulShape(getShape(getLhs()), getShape(getRhs()),
                                         getTransposeLhs(), getTransposeRhs()),
                        getType().getElementType());
}

LogicalResult Conv2DOp::verify() {
  ConvParameters parameters = {getStrides(), getDilations(), getPadding(),
                               static_cast<int64_t>(getGroups())};
  return verifyInferred(getResult(),
                        inferConv2DShape(getShape(getInput()),
                                         getShape(getFilter()), parameters,
                                         getContext()),
                        getType().getElementType());
}
