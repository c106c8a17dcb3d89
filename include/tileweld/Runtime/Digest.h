// Bounds on a tensor in a few kilobytes, to be checked on another machine.

#ifndef TILEWELD_RUNTIME_DIGEST_H
#define TILEWELD_RUNTIME_DIGEST_H

#include "tileweld/Runtime/Compare.h"

#include <string>
#include <string_view>

namespace tileweld {

/// The bounds of some elements spread over the tensor, which catch values in
/// the wrong place, and of the sums of its blocks, which catch a gross error
/// anywhere. Whatever is within `bounds` is within the digest.
Result<std::string> makeDigest(const Bounds &bounds);

/// Fails on a mismatch. Otherwise gives the sample's `Comparison::maxError`.
Result<double> checkDigest(const Tensor &actual, std::string_view digest);

} // namespace tileweld

#endif // TILEWELD_RUNTIME_DIGEST_H
