#include "ConstantValues.h"
#include "Panels.h"
#include "Rounding.h"

#include "tileweld/Dialect/TW/Loops.h"
#include "tileweld/Dialect/TW/Model.h"
#include "tileweld/Dialect/TW/TensorExpr.h"
#include "tileweld/Schedule/PackedTiling.h"
#include "tileweld/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tileweld {
#define GEN_PASS_DEF_PACKCONSTANTSPASS
#include "tileweld/Transforms/Passes.h.inc"
} // namespace tileweld

using namespace mlir;
using namespace tileweld;

static Panels getLayout(Operation *op) {
  Shape weight = getShape(op->getOperand(1));
  if (auto matmul = dyn_cast<MatmulOp>(op)) {
    bool isTransposed = matmul.getTransposeRhs();
    return {weight.end()[isTransposed ? -2 : -1],
            weight.end()[isTransposed ? -1 : -2], isTransposed};
  }
  auto groups = static_cast<int64_t>(cast<ConvOp>(op).getGroups());
  return {weight[0].divideExactly(groups).value_or(0),
          getProduct(ArrayRef(weight).drop_front()), /*hasColumnsFirst=*/true};
}

/// The terms that share a word: more than one if the target gains by that.
static int64_t getGroupSize(Operation *op, const TargetDescription &target) {
  Type element = getElementTypeOrSelf(op->getOperand(1));
  Shape weight = getShape(op->getOperand(1));
  Extent adjacent = isa<ConvOp>(op) ? weight.back() : getLayout(op).terms;
  int64_t size = 1;
  if (element.isInteger(8) && getElementTypeOrSelf(op->getResult(0)) != element)
    size = 4;
  else if (getDotInstruction(target, element) == DotInstruction::BFloat16 &&
           llvm::all_of(op->getOperands(), isRounded))
    size = 2;
  return adjacent.divideExactly(size) ? size : 1;
}

/// Whether `weight` is unpacked from fewer bytes, and should stay so small.
static bool isCompressed(Value weight) {
  Operation *op = weight.getDefiningOp();
  if (!op || op->getNumOperands() == 0)
    return false;
  if (op->hasAttr(kPreparedAttr) ||
      (isa<DequantizeOp, CastOp>(op) &&
       getElementTypeOrSelf(weight).isFloat() &&
       getElementTypeOrSelf(op->getOperand(0)).isInteger()))
    return true;
  return (isa<ReshapeOp, TransposeOp, BroadcastOp, CastOp, MulOp, SubOp, AndOp,
              ShiftRightOp>(op)) &&
         isCompressed(op->getOperand(0));
}

/// Whether each call should pack a weight once, rather than each tile.
static bool isPackedInEachCall(Operation *op, const Panels &layout) {
  constexpr int64_t kMinPixels = 1024;
  constexpr int64_t kMinRows = 32;
  // The products of attention have one narrower side.
  constexpr int64_t kMinSide = 384;
  Type weight = op->getOperand(1).getType();
  int64_t rows =
      getProduct(ArrayRef<Extent>(getShape(op->getResult(0))).drop_back())
          .estimate();
  if (!cast<ShapedType>(weight).hasStaticShape() ||
      (isHalfFloat(weight) && layout.group == 1))
    return false;
  if (isa<ConvOp>(op))
    return rows >= kMinPixels;
  return layout.group > 1 && rows >= kMinRows &&
         std::min(layout.terms.getFactor(), layout.columns.getFactor()) >=
             kMinSide;
}

/// A depthwise convolution has its groups in a vector, so they are stored after
/// the taps. Its decomposition undoes the transposition that is left.
static void packDepthwiseFilter(ConvOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  TensorExpr filter(builder, op->getOperand(1));
  Shape split = filter.getShape();
  split[0] = getLayout(op).columns;
  split.insert(split.begin(), static_cast<int64_t>(op.getGroups()));
  auto order = llvm::to_vector(llvm::seq(std::ssize(split)));
  std::rotate(order.begin(), order.begin() + 2, order.end() - 1);
  TensorExpr stored = filter.reshape(split).transpose(order);
  markPrepared(stored);
  op->setOperand(1, stored.transpose(invertPermutationVector(order))
                        .reshape(filter.getShape())
                        .getValue());
}

/// One wide panel would be fetched a line from each page. So a large weight
/// gets columns of zeros up to whole panels, and the result loses them again.
static void padColumns(MatmulOp op, Value &weight, Panels &layout,
                       const TargetDescription &target) {
  constexpr int64_t kMinBytes = 1 << 20;
  // These keep the result's copy and the wasted products to a few percent.
  constexpr int64_t kMinTerms = 128;
  constexpr int64_t kMinPanels = 16;
  if (!cast<ShapedType>(weight.getType()).hasStaticShape())
    return;
  int64_t columns = layout.columns.getFactor();
  int64_t terms = layout.terms.getFactor();
  int64_t bytes = getElementBytes(weight.getType());
  int64_t width = layout.getUsualWidth(target, weight.getType());
  if (columns % width == 0 || columns < kMinPanels * width ||
      terms < kMinTerms || columns * terms * bytes < kMinBytes)
    return;
  layout.columns = static_cast<int64_t>(llvm::alignTo(columns, width));
  auto widen = [&](Value value, bool hasColumnsFirst) {
    Shape shape = getShape(value);
    shape.end()[hasColumnsFirst ? -2 : -1] = layout.columns;
    return shape;
  };
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  TensorExpr padded =
      TensorExpr(builder, weight).slice(widen(weight, layout.hasColumnsFirst));
  weight = padded.getValue();
  op.getRhsMutable().assign(
      padded.broadcastTo(widen(op.getRhs(), layout.hasColumnsFirst))
          .getValue());

  Value result = op.getResult();
  Shape wanted = getShape(result);
  result.setType(
      getTensorType(widen(result, false), getElementTypeOrSelf(result)));
  builder.setInsertionPointAfter(op);
  Value cut = TensorExpr(builder, result).slice(wanted).getValue();
  result.replaceAllUsesExcept(cut, cut.getDefiningOp());
}

static void packWeight(Operation *op, const DenseSet<Value> &constants,
                       const TargetDescription &target) {
  // One matrix for a whole batch is packed before it is repeated.
  Value weight = op->getOperand(1);
  auto repeated = weight.getDefiningOp<BroadcastOp>();
  if (repeated && isa<MatmulOp>(op) &&
      ArrayRef<Extent>(getShape(repeated.getInput())).take_back(2) ==
          ArrayRef<Extent>(getShape(weight)).take_back(2))
    weight = repeated.getInput();
  bool isConstant = constants.contains(weight);
  if (auto conv = dyn_cast<ConvOp>(op); conv && isConstant &&
                                        conv.getGroups() > 1 &&
                                        getShape(weight).back() == Extent(1))
    return packDepthwiseFilter(conv);
  Panels layout = getLayout(op);
  layout.group = getGroupSize(op, target);
  // Only the micro-kernel multiplies bytes fast, and only in groups. It gains
  // nothing for one row of floats.
  bool hasBytes = layout.group == 4;
  bool hasOneRow =
      isa<MatmulOp>(op) && getShape(op->getResult(0)).end()[-2] == Extent(1);
  if (!hasBytes && (!(isConstant || isPackedInEachCall(op, layout)) ||
                    hasOneRow || weight.getDefiningOp<BroadcastOp>() ||
                    !getElementTypeOrSelf(weight).isFloat()))
    return;
  if (getNumElements(weight) == Extent(0) ||
      (isa<MatmulOp>(op) && isCompressed(weight)))
    return;
  if (auto matmul = dyn_cast<MatmulOp>(op); matmul && isConstant)
    padColumns(matmul, weight, layout, target);
  layout.chooseWidth(target, weight.getType());
  if (layout.width == Extent(1) || layout.terms == Extent(layout.group) ||
      (layout.width == layout.columns && !layout.hasColumnsFirst &&
       layout.group == 1))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  TensorExpr panels = layout.pack({builder, weight});
  if (isConstant)
    markPrepared(panels);
  op->setOperand(1, layout.unpack(panels, /*isStored=*/!isConstant)
                        .reshape(getShape(weight))
                        .broadcastTo(getShape(op->getOperand(1)))
                        .getValue());
}

namespace {

struct PackConstantsPass
    : tileweld::impl::PackConstantsPassBase<PackConstantsPass> {
  using PackConstantsPassBase::PackConstantsPassBase;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (kernel.isExternal())
      return;
    DenseSet<Value> constants = findConstantValues(kernel);
    auto products = llvm::filter_to_vector(listOps(kernel),
                                           llvm::IsaPred<MatmulOp, ConvOp>);
    if (products.empty())
      return;
    llvm::Expected<TargetDescription> description =
        TargetDescription::lookup(target);
    if (!description) {
      kernel.emitError(llvm::toString(description.takeError()));
      return signalPassFailure();
    }
    if (description->isGPU())
      return;
    for (Operation *op : products)
      if (!constants.contains(op->getResult(0)))
        packWeight(op, constants, *description);
  }
};

} // namespace
