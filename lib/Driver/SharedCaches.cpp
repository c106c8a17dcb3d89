// A decoder takes the past keys and returns them with the new ones added.
// Here each such pair becomes one buffer.

#include "tileweld/Dialect/TW/Kernel.h"
#include "tileweld/Dialect/TW/Model.h"
#include "tileweld/Dialect/TW/TensorExpr.h"
#include "tileweld/Driver/Compile.h"

using namespace mlir;
using namespace tileweld;

namespace {

/// An argument, and the op whose result is that argument with some new rows: a
/// concatenation, or a selection by a mask.
struct CachePair {
  BlockArgument past;
  Operation *present;
  /// That of the positions.
  size_t axis;
};

} // namespace

static std::optional<CachePair> matchAppending(ConcatOp concat) {
  auto past = dyn_cast<BlockArgument>(concat.getInputs().front());
  if (!past || concat.getInputs().size() != 2 ||
      getShape(past)[concat.getAxis()].isStatic())
    return std::nullopt;
  return CachePair{past, concat, concat.getAxis()};
}

static Value getMask(SelectOp select) {
  auto broadcast = select.getCondition().getDefiningOp<BroadcastOp>();
  return broadcast ? broadcast.getInput() : select.getCondition();
}

/// Looks through padding at the ends.
static BlockArgument findPadded(Value value) {
  auto view = value.getDefiningOp<ViewOp>();
  return dyn_cast<BlockArgument>(
      view && view.getMap().isIdentity() ? view.getInput() : value);
}

/// The positions are along the one axis that grows, or else along one that has
/// the capacity already. The mask must tell them apart.
static std::optional<CachePair> matchOverwriting(SelectOp select, Value kept,
                                                 int64_t capacity) {
  BlockArgument past = findPadded(kept);
  if (!past)
    return std::nullopt;
  Shape before = getShape(past);
  Shape mask = getShape(getMask(select));
  for (auto [axis, extent] : llvm::enumerate(before)) {
    Shape after = getShape(kept);
    bool grows = std::exchange(after[axis], extent) != extent;
    if (after == before && mask[axis] != Extent(1) &&
        (extent.isStatic() ? extent == Extent(capacity) : grows))
      return CachePair{past, select, axis};
  }
  return std::nullopt;
}

static std::optional<CachePair> findPair(func::FuncOp kernel, unsigned result,
                                         int64_t capacity) {
  if (getUpdatedArgument(kernel, result) || isFakeResult(kernel, result))
    return std::nullopt;
  Value present = kernel.front().getTerminator()->getOperand(result);
  std::optional<CachePair> pair;
  if (auto concat = present.getDefiningOp<ConcatOp>())
    pair = matchAppending(concat);
  if (auto select = present.getDefiningOp<SelectOp>())
    for (Value kept : {select.getOnTrue(), select.getOnFalse()})
      if (!pair)
        pair = matchOverwriting(select, kept, capacity);
  for (unsigned other : llvm::seq(kernel.getNumResults()))
    if (pair && getUpdatedArgument(kernel, other) == pair->past.getArgNumber())
      return std::nullopt;
  return pair;
}

static void assume(func::FuncOp kernel, AffineExpr size) {
  SmallVector<AffineExpr> sizes;
  if (auto stated = kernel->getAttrOfType<AffineMapAttr>(kAssumesAttr))
    llvm::append_range(sizes, stated.getValue().getResults());
  if (!llvm::is_contained(sizes, size))
    sizes.push_back(size);
  kernel->setAttr(kAssumesAttr,
                  AffineMapAttr::get(AffineMap::get(
                      0, getNumSymbols(kernel), sizes, kernel.getContext())));
}

static Value insertAppended(ImplicitLocOpBuilder &builder,
                            const CachePair &pair, const Extent &pastLength) {
  Value fresh = pair.present->getOperands().back();
  TensorExpr steps = TensorExpr::iota(builder, getShape(fresh)[pair.axis]);
  return InsertOp::create(builder, pair.past, fresh,
                          (steps + steps.scalarExtent(pastLength)).getValue(),
                          pair.axis);
}

/// Each row that the mask tells apart gets an index, which is -1 if it stays.
static Value insertSelected(ImplicitLocOpBuilder &builder,
                            const CachePair &pair, const Extent &pastLength,
                            bool keepsOnTrue) {
  auto select = cast<SelectOp>(pair.present);
  Value kept = keepsOnTrue ? select.getOnTrue() : select.getOnFalse();
  TensorExpr fresh(builder,
                   keepsOnTrue ? select.getOnFalse() : select.getOnTrue());
  TensorExpr keeps(builder, getMask(select));
  if (!keepsOnTrue)
    keeps = keeps ^ 1;

  Shape shape = fresh.getShape();
  Shape rows = shape;
  Shape mask = keeps.getShape();
  size_t rank = mask.size();
  for (; mask[rank - 1] == Extent(1); --rank)
    rows[rank - 1] = 1;
  keeps = keeps.broadcastTo(rows);
  TensorExpr index = keeps.position(0);
  for (size_t axis : llvm::seq<size_t>(1, rank))
    index = index * index.scalarExtent(getShape(pair.past)[axis]) +
            keeps.position(axis);
  // Beyond the past the buffer holds anything, so padding is stored too.
  if (pastLength != shape[pair.axis]) {
    TypedAttr fill = kept.getDefiningOp<ViewOp>().getFill();
    fresh = where(keeps, TensorExpr::constant(builder, fill), fresh);
    keeps =
        keeps & (keeps.position(pair.axis) < index.scalarExtent(pastLength));
  }
  Shape slices = {getProduct(rows),
                  getProduct(ArrayRef(shape).drop_front(rank))};
  return InsertOp::create(
      builder, pair.past, fresh.reshape(slices).getValue(),
      where(keeps, -1, index).reshape(slices.front()).getValue(), 0);
}

static void share(func::FuncOp kernel, unsigned result, CachePair pair,
                  int64_t capacity) {
  auto [past, present, axis] = pair;
  auto select = dyn_cast<SelectOp>(present);
  bool keepsOnTrue = select && findPadded(select.getOnTrue()) == past;
  Shape before = getShape(past);
  Shape after = getShape(present->getResult(0));
  Shape whole = before;
  whole[axis] = capacity;
  past.setType(getTensorType(whole, getElementTypeOrSelf(past)));
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(present->getLoc(), &kernel.front());
  auto readers = llvm::to_vector(llvm::make_pointer_range(past.getUses()));
  Value prefix = TensorExpr(builder, past).slice(before).getValue();
  for (OpOperand *reader : readers)
    reader->set(prefix);

  builder.setInsertionPoint(present);
  Value updated = select
                      ? insertSelected(builder, pair, before[axis], keepsOnTrue)
                      : insertAppended(builder, pair, before[axis]);
  present->getResult(0).replaceAllUsesWith(
      TensorExpr(builder, updated).slice(after).getValue());
  present->erase();
  kernel.front().getTerminator()->setOperand(result, updated);
  kernel.setResultAttr(result, kUpdatesAttr,
                       builder.getI64IntegerAttr(past.getArgNumber()));
  for (const Extent &length : {after[axis], before[axis]})
    if (!length.isStatic())
      assume(kernel, capacity - length.toExpr(kernel.getContext()));
  if (!before[axis].isStatic())
    assume(kernel, before[axis].toExpr(kernel.getContext()));
}

LogicalResult tileweld::shareCaches(func::FuncOp kernel,
                                    const CompileOptions &options) {
  constexpr int64_t kMaxCapacity = 1 << 30;
  if (options.cacheCapacity == 0)
    return success();
  if (options.cacheCapacity < 0 || options.cacheCapacity > kMaxCapacity)
    return emitError(
        kernel.getLoc(),
        "--cache-capacity must be from 1 to 2^30, or 0 for no sharing");
  DenseMap<Value, unsigned> presents;
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    if (auto pair = findPair(kernel, result, options.cacheCapacity))
      if (auto [first, isNew] = presents.try_emplace(pair->past, result);
          !isNew)
        return emitError(pair->present->getLoc())
               << "--cache-capacity: outputs " << first->second << " and "
               << result
               << " both append to one input, so either could be its cache";
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    if (auto pair = findPair(kernel, result, options.cacheCapacity))
      share(kernel, result, *pair, options.cacheCapacity);
  if (presents.empty())
    return emitError(kernel.getLoc(),
                     "--cache-capacity: no output is an input with something "
                     "appended along a symbolic axis, or written into an axis "
                     "of that capacity");
  kernel.setType(
      FunctionType::get(kernel.getContext(), kernel.front().getArgumentTypes(),
                        kernel.front().getTerminator()->getOperandTypes()));
  return verifyKernel(kernel);
}
