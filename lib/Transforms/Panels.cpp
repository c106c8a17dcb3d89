#include "Panels.h"

#include "tileweld/Dialect/TW/Model.h"
#include "tileweld/Schedule/PackedTiling.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace tileweld;

/// The axes of the split weight, in the order of the panels.
static SmallVector<int64_t> getOrder(const Panels &layout) {
  if (layout.hasColumnsFirst)
    return {0, 1, 3, 2, 4};
  return {0, 3, 1, 4, 2};
}

int64_t Panels::getUsualWidth(const TargetDescription &target,
                              Type weight) const {
  return getRegisterColumns(target, columns.estimate(),
                            std::max<int64_t>(getElementBytes(weight), 4));
}

void Panels::chooseWidth(const TargetDescription &target, Type weight) {
  width = getUsualWidth(target, weight);
  if (!columns.divideExactly(width))
    width = columns;
}

TensorExpr Panels::pack(TensorExpr weight) const {
  Shape panels{
      *getNumElements(weight.getValue()).divideExactly(columns * terms),
      *columns.divideExactly(width), *terms.divideExactly(group), width, group};
  SmallVector<int64_t> order = getOrder(*this);
  return weight
      .reshape(applyPermutation(ArrayRef<Extent>(panels),
                                invertPermutationVector(order)))
      .transpose(order);
}

TensorExpr Panels::unpack(TensorExpr panels, bool isStored) const {
  SmallVector<int64_t> order = getOrder(*this);
  SmallVector<int64_t> back = invertPermutationVector(order);
  if (!isStored)
    return panels.transpose(back);
  // What a view reads is stored.
  return panels.view(
      applyPermutation(ArrayRef<Extent>(panels.getShape()), back),
      llvm::map_to_vector(order, [&](int64_t axis) {
        return getAffineDimExpr(axis, panels.getContext());
      }));
}

void tileweld::markPrepared(TensorExpr constant) {
  constant.getValue().getDefiningOp()->setAttr(
      kPreparedAttr, UnitAttr::get(constant.getContext()));
}
