// Extents that may be symbolic, and the tensor types that carry them.

#ifndef TILEWELD_DIALECT_TW_SHAPE_H
#define TILEWELD_DIALECT_TW_SHAPE_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <optional>
#include <string>

namespace tileweld {

constexpr int64_t kMaxRank = 16;
constexpr int64_t kMaxTensorBytes = int64_t{1} << 48;

/// A constant times a product of symbolic terms. The terms are kept in one
/// order, so `s0 * s1 * 4` equals `s1 * 4 * s0`; any expression that is not a
/// product counts as one term.
class Extent {
public:
  Extent(int64_t factor = 1) : factor(factor) {}
  static Extent fromExpr(mlir::AffineExpr expr);
  mlir::AffineExpr toExpr(mlir::MLIRContext *context) const;

  bool isStatic() const { return terms.empty(); }
  /// The constant part: the whole extent if it is static.
  int64_t getFactor() const { return factor; }
  /// The value for the given values of the kernel's symbols.
  int64_t evaluate(llvm::ArrayRef<int64_t> symbols) const;
  /// The value if static, else a guess for heuristics.
  int64_t estimate() const;

  /// Saturates at the largest `int64_t`.
  Extent operator*(const Extent &other) const;
  bool operator==(const Extent &other) const = default;
  /// The quotient, if it is whole for all values of the symbols.
  std::optional<Extent> divideExactly(const Extent &divisor) const;
  std::string str() const;

private:
  int64_t factor;
  llvm::SmallVector<mlir::AffineExpr, 1> terms;
};

/// Whether `expr` has no division or `mod` by anything but a positive constant
/// or an expression of the symbols.
bool hasValidDivisors(mlir::AffineExpr expr);

using Shape = llvm::SmallVector<Extent, 4>;

/// Whether `type` is a ranked tensor within the limits, whose dynamic axes are
/// all described by a `#tw.extents` encoding.
bool hasValidShape(mlir::Type type);

Shape getShape(mlir::Type tensorType);
inline Shape getShape(mlir::Value tensor) { return getShape(tensor.getType()); }
Extent getProduct(llvm::ArrayRef<Extent> extents);
Extent getNumElements(mlir::Value tensor);
/// As in `[s0 * 2, 768]`.
std::string toString(llvm::ArrayRef<Extent> shape);

mlir::RankedTensorType getTensorType(llvm::ArrayRef<Extent> shape,
                                     mlir::Type elementType);
/// The same shape with other elements.
mlir::RankedTensorType withElementType(mlir::Type tensorType,
                                       mlir::Type elementType);
/// The same shape with `i1` elements; `type` itself if it is no ranked tensor.
mlir::Type getBoolTensorType(mlir::Type type);

/// The bytes that one element takes in memory; a bool takes one.
int64_t getElementBytes(mlir::Type tensorOrElementType);

} // namespace tileweld

#endif // TILEWELD_DIALECT_TW_SHAPE_H
