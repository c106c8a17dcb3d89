// The rule by which a result counts as right.

#ifndef TILEWELD_RUNTIME_COMPARE_H
#define TILEWELD_RUNTIME_COMPARE_H

#include "tileweld/Runtime/Tensor.h"

#include <string>

namespace tileweld {

struct Comparison {
  bool matches() const { return wrongElements == 0; }

  int64_t wrongElements = 0;
  /// The largest `|actual - expected| / (|expected| + typical)`, where
  /// `typical` is the median magnitude of the finite, non-zero expected values.
  /// Infinite where a special value or the tensors' types differ.
  double maxError = 0;
  /// The first wrong element in words; empty if none is.
  std::string firstMismatch;
};

/// The least and the greatest right value of each element, in two tensors of
/// the result's type and shape. NaN in both asks for NaN; from -inf to inf
/// accepts anything, NaN included.
struct Bounds {
  Tensor low;
  Tensor high;
};

/// `maxError` is measured from the middle of the bounds.
Comparison compareWithBounds(const Tensor &actual, const Bounds &bounds);

} // namespace tileweld

#endif // TILEWELD_RUNTIME_COMPARE_H
