// Where the tasks of a split or blocked reduction keep their results.

#ifndef TILEWELD_LIB_CONVERSION_ELEMENTS_PARTIALS_H
#define TILEWELD_LIB_CONVERSION_ELEMENTS_PARTIALS_H

#include "Loops.h"

namespace tileweld {

/// Which part of the reduced loops the tile with these `ranges` covers.
mlir::Value getPartNumber(TileContext &context, const Ranges &ranges);

/// The place of a step of `reduction` in part `part` of its buffer.
Box getPartialBox(const ElementGenerator &step, const NestOp &reduction,
                  mlir::Value part);

} // namespace tileweld

#endif // TILEWELD_LIB_CONVERSION_ELEMENTS_PARTIALS_H
