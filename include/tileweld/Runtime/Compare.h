// The rule by which a result counts as right.

#ifndef TILEWELD_RUNTIME_COMPARE_H
#define TILEWELD_RUNTIME_COMPARE_H

#include "tileweld/Runtime/Tensor.h"

#include <string>

namespace tileweld {

/// A float is right within `relative * (|expected| + typical) + absolute`,
/// where `typical` is the median magnitude of the tensor's finite, non-zero
/// expected values: a sum that cancels keeps the error of its terms. NaN and
/// infinities must match, and so must integers and bools.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// Room for reordered sums and approximated functions in values of this type.
Tolerance getDefaultTolerance(ElementType type);

struct Comparison {
  bool matches() const { return wrongElements == 0; }

  int64_t wrongElements = 0;
  /// The largest `|actual - expected| / (|expected| + typical)`; infinite where
  /// a special value or the tensors' types differ.
  double maxError = 0;
  /// The first wrong element in words; empty if none is.
  std::string firstMismatch;
};

Comparison compareTensors(const Tensor &actual, const Tensor &expected,
                          Tolerance tolerance);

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
