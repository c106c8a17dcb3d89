#include "tileweld/Dialect/TW/Shape.h"

#include "tileweld/Dialect/TW/TWOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <limits>

using namespace mlir;

namespace tileweld {

/// What heuristics assume a symbol to be: long enough to vectorise and split.
constexpr int64_t kTypicalSymbol = 256;
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

static int64_t multiplySaturating(int64_t lhs, int64_t rhs) {
  int64_t product = 0;
  if (llvm::MulOverflow(lhs, rhs, product))
    return (lhs < 0) == (rhs < 0) ? kLargest : -kLargest;
  return product;
}

static int64_t addSaturating(int64_t lhs, int64_t rhs) {
  int64_t sum = 0;
  if (llvm::AddOverflow(lhs, rhs, sum))
    return lhs < 0 ? -kLargest : kLargest;
  return sum;
}

/// An order that, unlike that of addresses, is the same in every run.
static bool precedes(AffineExpr lhs, AffineExpr rhs) {
  if (lhs.getKind() != rhs.getKind())
    return lhs.getKind() > rhs.getKind();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(lhs))
    return symbol.getPosition() < cast<AffineSymbolExpr>(rhs).getPosition();
  if (auto dim = dyn_cast<AffineDimExpr>(lhs))
    return dim.getPosition() < cast<AffineDimExpr>(rhs).getPosition();
  if (auto constant = dyn_cast<AffineConstantExpr>(lhs))
    return constant.getValue() < cast<AffineConstantExpr>(rhs).getValue();
  auto left = cast<AffineBinaryOpExpr>(lhs);
  auto right = cast<AffineBinaryOpExpr>(rhs);
  return left.getLHS() == right.getLHS()
             ? precedes(left.getRHS(), right.getRHS())
             : precedes(left.getLHS(), right.getLHS());
}

static int64_t evaluateTerm(AffineExpr expr,
                            function_ref<int64_t(unsigned)> getSymbol) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return getSymbol(symbol.getPosition());
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  int64_t lhs = evaluateTerm(binary.getLHS(), getSymbol);
  int64_t rhs = evaluateTerm(binary.getRHS(), getSymbol);
  if (expr.getKind() == AffineExprKind::Add)
    return addSaturating(lhs, rhs);
  if (expr.getKind() == AffineExprKind::Mul)
    return multiplySaturating(lhs, rhs);
  if (rhs <= 0)
    return 0;
  if (expr.getKind() == AffineExprKind::Mod)
    return llvm::mod(lhs, rhs);
  return expr.getKind() == AffineExprKind::FloorDiv
             ? llvm::divideFloorSigned(lhs, rhs)
             : llvm::divideCeilSigned(lhs, rhs);
}

Extent Extent::fromExpr(AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (expr.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(expr);
    return fromExpr(product.getLHS()) * fromExpr(product.getRHS());
  }
  Extent extent;
  extent.terms.push_back(expr);
  return extent;
}

AffineExpr Extent::toExpr(MLIRContext *context) const {
  AffineExpr product = getAffineConstantExpr(1, context);
  for (AffineExpr term : terms)
    product = product * term;
  return product * factor;
}

int64_t Extent::evaluate(ArrayRef<int64_t> symbols) const {
  int64_t value = factor;
  for (AffineExpr term : terms)
    value = multiplySaturating(
        value, evaluateTerm(term, [&](unsigned i) { return symbols[i]; }));
  return value;
}

int64_t Extent::estimate() const {
  int64_t value = factor;
  for (AffineExpr term : terms) {
    int64_t guess = evaluateTerm(term, [](unsigned) { return kTypicalSymbol; });
    value = multiplySaturating(value, std::max<int64_t>(guess, 1));
  }
  return value;
}

Extent Extent::operator*(const Extent &other) const {
  Extent product(multiplySaturating(factor, other.factor));
  if (product.factor != 0)
    std::merge(terms.begin(), terms.end(), other.terms.begin(),
               other.terms.end(), std::back_inserter(product.terms), precedes);
  return product;
}

std::optional<Extent> Extent::divideExactly(const Extent &divisor) const {
  if (divisor.factor <= 0 || factor % divisor.factor != 0)
    return std::nullopt;
  if (factor == 0)
    return Extent(0);
  Extent quotient = *this;
  quotient.factor /= divisor.factor;
  for (AffineExpr term : divisor.terms) {
    auto *match = llvm::find(quotient.terms, term);
    if (match == quotient.terms.end())
      return std::nullopt;
    quotient.terms.erase(match);
  }
  return quotient;
}

std::string Extent::str() const {
  if (isStatic())
    return std::to_string(factor);
  std::string text;
  llvm::raw_string_ostream(text) << toExpr(terms.front().getContext());
  return text;
}

bool hasValidDivisors(AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return true;
  AffineExpr rhs = binary.getRHS();
  bool divides = expr.getKind() != AffineExprKind::Add &&
                 expr.getKind() != AffineExprKind::Mul;
  if (divides &&
      (!rhs.isSymbolicOrConstant() || Extent::fromExpr(rhs).getFactor() <= 0))
    return false;
  return hasValidDivisors(binary.getLHS()) && hasValidDivisors(rhs);
}

static bool isSymbolicExtent(AffineExpr expr) {
  Extent extent = Extent::fromExpr(expr);
  return !extent.isStatic() && extent.getFactor() > 0 && hasValidDivisors(expr);
}

static bool hasValidEncoding(RankedTensorType type) {
  if (type.hasStaticShape())
    return !type.getEncoding();
  auto extents = dyn_cast_or_null<ExtentsAttr>(type.getEncoding());
  if (!extents)
    return false;
  AffineMap map = extents.getMap();
  return map.getNumDims() == 0 &&
         map.getNumResults() == type.getNumDynamicDims() &&
         llvm::all_of(map.getResults(), isSymbolicExtent);
}

bool hasValidShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.getElementType().isIntOrFloat() ||
      tensor.getRank() > kMaxRank || !hasValidEncoding(tensor))
    return false;
  // An empty axis counts as 1, so that the other axes' strides cannot overflow.
  int64_t bytes = getElementBytes(tensor);
  for (const Extent &extent : getShape(tensor))
    bytes = multiplySaturating(bytes, std::max<int64_t>(extent.getFactor(), 1));
  return bytes <= kMaxTensorBytes;
}

Shape getShape(Type tensorType) {
  auto tensor = cast<RankedTensorType>(tensorType);
  Shape shape;
  unsigned numDynamic = 0;
  for (int64_t size : tensor.getShape()) {
    if (ShapedType::isStatic(size)) {
      shape.push_back(size);
      continue;
    }
    AffineMap map = cast<ExtentsAttr>(tensor.getEncoding()).getMap();
    shape.push_back(Extent::fromExpr(map.getResult(numDynamic++)));
  }
  return shape;
}

Extent getProduct(ArrayRef<Extent> extents) {
  Extent product;
  for (const Extent &extent : extents)
    product = product * extent;
  return product;
}

Extent getNumElements(Value tensor) { return getProduct(getShape(tensor)); }

std::string toString(ArrayRef<Extent> shape) {
  auto texts = llvm::map_range(shape, [](const Extent &e) { return e.str(); });
  return "[" + llvm::join(texts, ", ") + "]";
}

RankedTensorType getTensorType(ArrayRef<Extent> shape, Type elementType) {
  MLIRContext *context = elementType.getContext();
  SmallVector<int64_t> sizes;
  SmallVector<AffineExpr> symbolic;
  for (const Extent &extent : shape) {
    sizes.push_back(extent.isStatic() ? extent.getFactor()
                                      : ShapedType::kDynamic);
    if (!extent.isStatic())
      symbolic.push_back(extent.toExpr(context));
  }
  if (symbolic.empty())
    return RankedTensorType::get(sizes, elementType);
  AffineMap map = AffineMap::inferFromExprList({symbolic}, context).front();
  return RankedTensorType::get(sizes, elementType,
                               ExtentsAttr::get(context, map));
}

RankedTensorType withElementType(Type tensorType, Type elementType) {
  auto tensor = cast<RankedTensorType>(tensorType);
  return RankedTensorType::get(tensor.getShape(), elementType,
                               tensor.getEncoding());
}

Type getBoolTensorType(Type type) {
  if (!isa<RankedTensorType>(type))
    return type;
  return withElementType(type, IntegerType::get(type.getContext(), 1));
}

int64_t getElementBytes(Type tensorOrElementType) {
  return (getElementTypeOrSelf(tensorOrElementType).getIntOrFloatBitWidth() +
          7) /
         8;
}

} // namespace tileweld
