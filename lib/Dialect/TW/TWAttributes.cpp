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

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   DenseI64ArrayAttr tile,
                                   DenseI64ArrayAttr vector, int64_t block,
                                   bool, bool, int64_t prefetch,
                                   DenseI64ArrayAttr threads, bool stage) {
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
  auto check = [&](StringRef name, ArrayRef<int64_t> values,
                   int64_t lowest) -> LogicalResult {
    for (int64_t value : values)
      if (value < lowest || value > kMaxTensorBytes)
        return emitError() << "`" << name << "` must be from " << lowest
                           << " to 2^48, not " << value;
    return success();
  };
  return success(
      succeeded(check("tile", tile.asArrayRef(), 0)) &&
      succeeded(check("vector", vector.asArrayRef(), 1)) &&
      succeeded(check("block", block, 0)) &&
      succeeded(check("prefetch", prefetch, 0)) &&
      (!threads || succeeded(check("threads", threads.asArrayRef(), 1))));
}

} // namespace tileweld
