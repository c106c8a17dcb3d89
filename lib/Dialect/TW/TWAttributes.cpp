#include "tileweld/Dialect/TW/TWOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "tileweld/Dialect/TW/TWEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "tileweld/Dialect/TW/TWAttributes.cpp.inc"

namespace tileweld {

void TWDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tileweld/Dialect/TW/TWAttributes.cpp.inc"
      >();
}

Attribute ExtentsAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  AffineMap map;
  if (parser.parseLess() || parser.parseAffineMap(map) || parser.parseGreater())
    return {};
  if (map.getNumDims() != 0 || map.getNumResults() == 0) {
    parser.emitError(loc, "expected extents in terms of symbols alone, as in "
                          "`()[s0] -> (s0 * 2)`");
    return {};
  }
  // Equal shapes must be equal types, however they are spelt.
  MLIRContext *context = parser.getContext();
  auto results = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return Extent::fromExpr(expr).toExpr(context);
  });
  return get(context, AffineMap::inferFromExprList({results}, context).front());
}

void ExtentsAttr::print(AsmPrinter &printer) const {
  printer << '<' << getMap() << '>';
}

static LogicalResult checkSizes(function_ref<InFlightDiagnostic()> emitError,
                                StringRef name, ArrayRef<int64_t> sizes,
                                int64_t lowest) {
  for (int64_t size : sizes)
    if (size < lowest || size > kMaxTensorBytes)
      return emitError() << "`" << name << "` must be from " << lowest
                         << " to 2^48, not " << size;
  return success();
}

LogicalResult
ContractionAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                        int64_t rows, int64_t columns, int64_t depth,
                        int64_t chunk, bool, bool, int64_t stages, bool) {
  return success(succeeded(checkSizes(emitError, "rows", rows, 1)) &&
                 succeeded(checkSizes(emitError, "columns", columns, 1)) &&
                 succeeded(checkSizes(emitError, "depth", depth, 1)) &&
                 succeeded(checkSizes(emitError, "chunk", chunk, 0)) &&
                 succeeded(checkSizes(emitError, "stages", stages, 1)));
}

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   DenseI64ArrayAttr tile,
                                   DenseI64ArrayAttr vector, int64_t block,
                                   bool, bool, int64_t prefetch,
                                   DenseI64ArrayAttr threads, bool stage,
                                   ContractionAttr) {
  if (tile.size() != vector.size())
    return emitError() << "`tile` has " << tile.size()
                       << " entries and `vector` " << vector.size()
                       << ", but both need one for each loop";
  if (threads && threads.size() != tile.size())
    return emitError() << "`tile` has " << tile.size()
                       << " entries and `threads` " << threads.size()
                       << ", but both need one for each loop";
  if (stage && !threads)
    return emitError() << "`stage` is for a GPU, so it needs `threads`";
  return success(
      succeeded(checkSizes(emitError, "tile", tile.asArrayRef(), 0)) &&
      succeeded(checkSizes(emitError, "vector", vector.asArrayRef(), 1)) &&
      succeeded(checkSizes(emitError, "block", block, 0)) &&
      succeeded(checkSizes(emitError, "prefetch", prefetch, 0)) &&
      (!threads ||
       succeeded(checkSizes(emitError, "threads", threads.asArrayRef(), 1))));
}

} // namespace tileweld
