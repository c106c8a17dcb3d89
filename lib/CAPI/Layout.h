// Where a caller's tensor lies in memory.

#ifndef TILEWELD_LIB_CAPI_LAYOUT_H
#define TILEWELD_LIB_CAPI_LAYOUT_H

#include "tileweld-c/Kernel.h"

#include <cstddef>

namespace tileweld {

/// The bytes of its elements, without any gaps between them.
int64_t countBytes(const TileweldTensor &tensor);

/// Whether a kernel can use it as it is: dense, row-major and aligned.
bool isPacked(const TileweldTensor &tensor);

/// Copies its elements to `packed` in row-major order.
void pack(const TileweldTensor &tensor, std::byte *packed);

} // namespace tileweld

#endif // TILEWELD_LIB_CAPI_LAYOUT_H
