// Ops that read or write at positions given by a tensor.

#include "../OpTable.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;

namespace tileweld {

static Results importGather(OpContext &op) {
  int64_t axis = op.getAxis("axis", op[0].getRank(), 0);
  if (op.getInteger("batch_dims", 0) != 0)
    return op.failAttr("batch_dims", "must be 0");
  op.expectIntegers(1);
  return {op[0].gather(op.getExact(1), axis)};
}

/// An extent that an attribute gives, or leaves to the declared result.
static Extent getNewExtent(OpContext &op, StringRef name, size_t axis) {
  const std::optional<ArrayRef<ExtentDesc>> &declared = op.getDeclared().shape;
  if (op.getInteger(name, -1) == -1 && declared && axis < declared->size())
    return op.symbols.getOrCreate((*declared)[axis], op.getDeclared().name,
                                  axis);
  return op.getSizes(name, 1).front();
}

static Results importOneHot(OpContext &op) {
  op.expectIntegers(0);
  op.expectSameType({1, 2});
  op.expectShape(1, {Extent(1)});
  op.expectShape(2, {Extent(1)});
  TensorExpr indices = op.getExact(0);
  int64_t axis = op.getAxis("axis", indices.getRank() + 1, -1);
  Shape depthOnly(indices.getRank() + 1, 1);
  depthOnly[axis] = getNewExtent(op, "depth", axis);
  TensorExpr isHot = equal(indices.cast(op.builder.getI64Type()).expand(axis),
                           TensorExpr::iota(op.builder, depthOnly));
  return {where(isHot, op[1], op[2])};
}

namespace {
/// A tensor with the axes that coordinates address merged into one.
struct Rows {
  TensorExpr rows;
  /// One for each coordinate; -1 for one that is out of range.
  TensorExpr indices;
};
} // namespace

/// The last axis of operand 1 holds coordinates on the first axes of operand 0.
static std::optional<Rows> addressRows(OpContext &op) {
  int64_t last = op[1].getRank() - 1;
  Extent depth = op[1].getExtent(last);
  if (!depth.isStatic() || depth.getFactor() > op[0].getRank())
    op.failOperand(1, "must have a last axis no longer than the rank of " +
                          op.describe(0));
  if (!op.expectIntegers(1))
    return std::nullopt;

  TensorExpr coordinates = op[1].cast(op.builder.getI64Type());
  Shape single = collapseAxes(coordinates.getShape(), last);
  Shape offsets(single.size(), 0);
  Shape shape = op[0].getShape();
  ArrayRef<Extent> addressed = ArrayRef(shape).take_front(depth.getFactor());
  TensorExpr index = coordinates.scalar(0).broadcastTo(single);
  for (auto [axis, extent] : llvm::enumerate(addressed)) {
    offsets[last] = static_cast<int64_t>(axis);
    TensorExpr coordinate = coordinates.slice(single, offsets);
    TensorExpr size = index.scalarExtent(extent);
    index = where((index >= 0) & (coordinate >= 0) & (coordinate < size),
                  index * size + coordinate, -1);
  }
  Shape merged = {getProduct(addressed)};
  llvm::append_range(merged, ArrayRef(shape).drop_front(addressed.size()));
  return Rows{op[0].reshape(merged), index.reshape(dropAxes(single, last))};
}

static Results importGatherNd(OpContext &op) {
  std::optional<Rows> table = addressRows(op);
  if (!table)
    return {};
  return {table->rows.gather(table->indices, 0)};
}

static Results importScatterAdd(OpContext &op) {
  op.expectSameType({0, 2});
  std::optional<Rows> table = addressRows(op);
  if (!table)
    return {};
  Shape shape = table->indices.getShape();
  llvm::append_range(shape, dropAxes(table->rows.getShape(), 0));
  if (!op.expectShape(2, shape.empty() ? Shape{1} : shape))
    return {};
  TensorExpr sums = op[2].reshape(shape).scatter(
      CombiningKind::Sum, table->indices, table->rows.getExtent(0));
  return {op[0] + sums.reshape(op[0].getShape())};
}

template <CombiningKind Kind>
static Results importSegments(OpContext &op) {
  TensorExpr segments = op.getExact(1);
  Shape shape = op[0].getShape();
  if (!op.unify(segments.getShape(),
                ArrayRef(shape).take_front(segments.getRank())))
    op.failOperand(1, "must have the first axes of " + op.describe(0));
  if (!op.expectIntegers(1))
    return {};
  return {op[0].scatter(Kind, segments, getNewExtent(op, "num_segments", 0))};
}

void addIndexingOps(OpTable &table) {
  using enum CombiningKind;
  constexpr AttrOperands kCount = {2, {"num_segments"}};
  table.add({
      {"Gather", 2, PerPart, importGather, {2, {"axis", "batch_dims"}}},
      {"GatherNd", 2, PerPart, importGatherNd},
      {"OneHot", 3, 0, importOneHot, {1, {"depth"}}},
      {"TensorScatterAdd", 3, Numbers, importScatterAdd},
      {"UnsortedSegmentMax", 2, Numbers, importSegments<Max>, kCount},
      {"UnsortedSegmentSum", 2, Numbers | PerPart, importSegments<Sum>, kCount},
  });
}

} // namespace tileweld
