// Where a caller's tensor lies in memory.

#ifndef TILEWELD_LIB_CAPI_LAYOUT_H
#define TILEWELD_LIB_CAPI_LAYOUT_H

#include "tileweld-c/Kernel.h"

#include <cstddef>

namespace tileweld {

/// The bytes of its elements, without any gaps between them.
int64_t countBytes(const TileweldTensor &tensor);

/// Whether it is dense and row-major.
bool isPacked(const TileweldTensor &tensor);
/// Whether its elements have their natural alignment.
bool isAligned(const TileweldTensor &tensor);

/// Copies its elements to `packed` in row-major order.
void pack(const TileweldTensor &tensor, std::byte *packed);

} // namespace tileweld

#endif // TILEWELD_LIB_CAPI_LAYOUT_H
