// Multiplies matrices that lie in the cache, a tile of registers at a time.

#ifndef TILEWELD_LIB_CONVERSION_CPU_MICROKERNEL_H
#define TILEWELD_LIB_CONVERSION_CPU_MICROKERNEL_H

#include "../Elements/ElementGenerator.h"

#include "tileweld/Schedule/PackedTiling.h"

#include <functional>

namespace tileweld::cpu {

/// Element (row, term) is at `offset + row * rowStride + term * termStride`.
struct RowMatrix {
  mlir::Value buffer;
  mlir::Value offset;
  Extent rowStride;
  Extent termStride;
};

/// Element (term, column) is at `locate(column) + term * termStride`, and the
/// columns of one step of the micro-kernel are adjacent.
struct ColumnMatrix {
  mlir::Value buffer;
  std::function<mlir::Value(mlir::Value column)> locate;
  Extent termStride;
};

struct MatrixProduct {
  RowMatrix rows;
  ColumnMatrix columns;
  /// What to fetch into the cache meanwhile, of the same size as `columns`.
  std::optional<ColumnMatrix> upcoming;
  mlir::Value numRows;
  mlir::Value numColumns;
  mlir::Value numTerms;
  /// Row-major, with padded columns, from `sumOffset` on.
  mlir::Value sums;
  mlir::Value sumOffset;
  /// Whether the sums are overwritten, not added to.
  mlir::Value isFirst;
};

void emitMatrixProduct(TileContext &context, const PackedTiling &packed,
                       const MatrixProduct &product);

} // namespace tileweld::cpu

#endif // TILEWELD_LIB_CONVERSION_CPU_MICROKERNEL_H
