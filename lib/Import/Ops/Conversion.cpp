// Changes of element type and of layout.

#include "../Layout.h"
#include "../OpTable.h"

#include <algorithm>

using namespace mlir;

namespace tileweld {

static Results importCast(OpContext &op) {
  const Tensor &x = op.operands[0].tensor;
  if (!op.getDeclared().type)
    op.getString("dst_type");
  DataType type = op.getResultType(x.getType());
  // A cast between equal 16-bit types rounds what was computed in `f32`.
  if (type == x.getType() && isHalfFloat(type.element))
    return {x.real.apply<CastOp>()};
  return {x.convert(type)};
}

static Results importComplex(OpContext &op) {
  if (isHalfFloat(op[0].getElementType()))
    return op.failOperand(0, "must have type float32 or float64");
  auto [real, imag] = broadcastTerms(op[0], op[1]);
  return {Tensor(real, imag)};
}

static Results importReal(OpContext &op) { return {op[0]}; }

static Results importImag(OpContext &op) {
  DataType complex = {op[0].getElementType(), /*isComplex=*/true};
  return {op.operands[0].tensor.convert(complex).imag};
}

/// `other` is the format at the other end, which says what "default" means.
static Layout getLayout(OpContext &op, StringRef name, StringRef other) {
  StringRef format = op.getString(name);
  if (format == kFractalFormat)
    return Layout::getFractal();
  if (other == kFractalFormat)
    return Layout::getMatrix();
  if (format == "DefaultFormat")
    format = "NCHW";
  std::optional<Layout> layout =
      Layout::parse(format == "NC1HWC0" ? "NCHWc" : format);
  if (!layout)
    op.failAttr(name, "names an unknown layout, " + quote(format));
  return layout.value_or(Layout());
}

static Results importLayoutTransform(OpContext &op) {
  Layout from = getLayout(op, "src_format", op.getString("dst_format"));
  Layout to = getLayout(op, "dst_format", op.getString("src_format"));
  if (!std::ranges::is_permutation(from.getLogicalAxes(), to.getLogicalAxes()))
    op.failAttr("dst_format", "must have the axes of 'src_format'");
  // These formats do not say their block size, but a declared shape does.
  PartialShape declared = op.getDeclaredShape().value_or(PartialShape());
  if (llvm::is_contained({"NC1HWC0", "NCHWc"}, op.getString("dst_format")) &&
      declared.size() == 5 && declared[4] && declared[4]->getFactor() > 0)
    to.blocks = {declared[4]->getFactor()};

  TensorExpr x = op[0];
  if (from.axes == Layout::getMatrix().axes && x.getRank() == 1)
    x = x.expand(0);
  else if (!op.expectRank(0, static_cast<int64_t>(from.axes.size())))
    return {};
  if (op.failed())
    return {};
  return {changeLayout(x, from, to, declared)};
}

void addConversionOps(OpTable &table) {
  table.add({
      {"Cast", 1, TakesComplex, importCast, {1, {"dst_type_code"}}},
      {"CImag", 1, Floats | TakesComplex, importImag},
      {"Complex", 2, kArithmetic | Floats, importComplex},
      {"CReal", 1, Floats | TakesComplex, importReal},
      {"LayoutTransform", 1, PerPart, importLayoutTransform},
      {"TransData", 1, PerPart, importLayoutTransform},
  });
}

} // namespace tileweld
