// Ops on sliding windows: convolution and pooling.

#include "../Layout.h"
#include "../OpTable.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <utility>

using namespace mlir;

namespace tileweld {

/// (height, width), given alone, as the last two of four, or as one for both.
static Integers getPair(OpContext &op, StringRef name) {
  if (!op.find(name))
    return {1, 1};
  size_t count = op.getIntegers(name).size();
  Integers values = op.getSizes(name, count == 1 || count == 4 ? count : 2);
  return {values.end()[count == 1 ? -1 : -2], values.back()};
}

static Integers getPadding(OpContext &op, StringRef name) {
  if (!op.find(name))
    return {0, 0, 0, 0};
  if (op.getIntegers(name).size() == 1)
    return Integers(4, op.getSizes(name, 1).front());
  return op.getSizes(name, 4);
}

static Results convolve(OpContext &op, TensorExpr input, TensorExpr filter,
                        ArrayRef<int64_t> padding, int64_t groups) {
  Integers strides = getPair(op, "stride");
  Integers dilations = getPair(op, "dilation");
  DataType resultType = op.getResultType(op.operands[0].tensor.getType());
  Type type = getProductType(input.getElementType(), resultType.element);
  if (groups > 0)
    op.symbols.unify(input.getExtent(3), filter.getExtent(3) * groups);
  Shape shape = op.getOrFail(inferConv2DShape(
      input.getShape(), filter.getShape(),
      {strides, dilations, padding, groups}, input.getContext()));
  if (op.failed())
    return {};
  input = input.cast(type);
  Tensor result = input.create<Conv2DOp>(
      shape, input.getValue(), filter.cast(type).getValue(), ArrayRef(strides),
      ArrayRef(dilations), padding, static_cast<uint64_t>(groups));
  return {result.convert(resultType)};
}

static Results importBlockedConv(OpContext &op) {
  if (!op.expectRank(0, 5, 5) || !op.expectRank(1, 6, 6))
    return {};
  Extent block = op[1].getExtent(5);
  TensorExpr input = changeLayout(op[0], {"NCHWc"}, {"NHWC"});
  TensorExpr filter = changeLayout(op[1], {"OIHWio"}, {"OHWI"});
  bool isDepthwise = op.getFlag("is_depth_wise");
  if (!block.isStatic() || block == 0)
    return op.failOperand(1, "must have blocks of a known size, at least 1");
  if (isDepthwise && !input.getExtent(3).isStatic())
    return op.failOperand(0, "must have a known number of channels");
  Results results = convolve(op, input, filter, getPadding(op, "pad"),
                             isDepthwise ? input.getExtent(3).getFactor() : 1);
  for (Tensor &result : results)
    result = result.map([&](TensorExpr part) {
      return changeLayout(part, {"NHWC"}, {"NCHWc", {block.getFactor()}});
    });
  return results;
}

static Results importConv(OpContext &op) {
  if (op.getString("data_format", "") == "NC1HWC0")
    return importBlockedConv(op);
  if (!op.expectRank(0, 4, 4) || !op.expectRank(1, 4, 4))
    return {};
  return convolve(op, op[0], op[1], getPadding(op, "pad_list"),
                  op.getInteger("groups", op.getInteger("group", 1)));
}

namespace {
struct Pooling {
  int64_t heightAxis = 0;
  /// With the padding that the file gives, which rounding up may overhang.
  SmallVector<Window, 2> windows;
  Shape counts;
};
} // namespace

/// When rounding up, a last window that would begin beyond the input is left
/// out, as in PyTorch, unless the declared shape has it, as AKG's do.
static Extent countRoundedUp(OpContext &op, int64_t axis, Window window) {
  Extent extent = op[0].getExtent(axis);
  window.padAfter += std::max<int64_t>(window.stride - 1, 0);
  Extent count = op.getOrFail(countWindows(extent, window, op[0].getContext()));
  PartialShape declared = op.getDeclaredShape().value_or(PartialShape());
  if (op.failed() || !count.isStatic() ||
      (std::cmp_less(axis, declared.size()) && declared[axis] == count))
    return count;
  int64_t last = count.getFactor() - 1;
  return last * window.stride >= extent.getFactor() + window.padBefore ? last
                                                                       : count;
}

static Pooling getPooling(OpContext &op, int64_t heightAxis) {
  op.getIntegers("kernel_size");
  Integers sizes = getPair(op, "kernel_size");
  Integers strides = getPair(op, "strides");
  Integers padding = getPadding(op, "pad");
  Pooling pooling = {heightAxis, {}, {}};
  for (int64_t i : {0, 1}) {
    Window window = {sizes[i], strides[i], 1, padding[i], padding[i + 2]};
    pooling.windows.push_back(window);
    pooling.counts.push_back(
        op.getFlag("round_mode")
            ? countRoundedUp(op, heightAxis + i, window)
            : op.getOrFail(countWindows(op[0].getExtent(heightAxis + i), window,
                                        op[0].getContext())));
  }
  return pooling;
}

/// The elements of each window that lie on the input or its padding.
static TensorExpr countAveraged(TensorExpr x, TensorExpr sums,
                                const Pooling &pooling) {
  TensorExpr count;
  for (auto [i, window] : llvm::enumerate(pooling.windows)) {
    int64_t axis = pooling.heightAxis + static_cast<int64_t>(i);
    TensorExpr position = sums.position(axis);
    TensorExpr padded = position.scalarExtent(addExtents(
        x.getExtent(axis), window.padBefore + window.padAfter, x.getContext()));
    TensorExpr inside =
        minimum(padded - position * position.scalarExtent(window.stride),
                position.scalarExtent(window.size));
    count = count ? count * maximum(inside, 1) : maximum(inside, 1);
  }
  return count.cast(sums.getElementType());
}

static Results importPool(OpContext &op) {
  StringRef kind = op.getString("pool_type");
  StringRef layout = op.getString("data_layout", "NCHW");
  if (kind != "max" && kind != "avg")
    op.failAttr("pool_type", "must be 'max' or 'avg', but is " + quote(kind));
  if (layout != "NHWC" && !layout.starts_with("NC"))
    op.failAttr("data_layout", "names an unknown layout, " + quote(layout));
  if (kind == "avg" && !isa<FloatType>(op[0].getElementType()))
    op.failOperand(0, "must hold floats to be averaged");
  if (!op.expectRank(0, 4, 5))
    return {};

  int64_t height = layout == "NHWC" ? 1 : 2;
  bool isMax = kind == "max";
  Type type = op[0].getElementType();
  TensorExpr x = isMax ? op[0] : op[0].widen();
  if (op.getFlag("global"))
    return {isMax ? x.reduce(CombiningKind::Max, {height, height + 1})
                  : x.mean({height, height + 1}).cast(type)};

  Pooling pooling = getPooling(op, height);
  if (op.failed())
    return {};
  Integers inside = {height + 2, height + 3};
  TensorExpr pooled =
      x.slide(height, pooling.windows, pooling.counts,
              isMax ? getIdentity(CombiningKind::Max, type) : nullptr)
          .reduce(isMax ? CombiningKind::Max : CombiningKind::Sum, inside);
  pooled = pooled.reshape(dropAxes(pooled.getShape(), inside));
  if (isMax)
    return {pooled};
  TensorExpr count =
      op.getFlag("round_mode")
          ? countAveraged(x, pooled, pooling)
          : x.scalarExtent(pooling.windows[0].size * pooling.windows[1].size);
  return {(pooled / count).cast(type)};
}

void addConvolutionOps(OpTable &table) {
  table.add({
      {"Conv2D", 2, Numbers | SameType, importConv},
      {"Pool2D", 1, Numbers, importPool},
  });
}

} // namespace tileweld
