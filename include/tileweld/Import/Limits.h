// The limits on a kernel file, whether it holds JSON or IR.

#ifndef TILEWELD_IMPORT_LIMITS_H
#define TILEWELD_IMPORT_LIMITS_H

#include <cstddef>

namespace tileweld {

constexpr size_t kMaxFileBytes = size_t{64} << 20;
constexpr size_t kMaxNesting = 64;
constexpr size_t kMaxOps = 100'000;

} // namespace tileweld

#endif // TILEWELD_IMPORT_LIMITS_H
