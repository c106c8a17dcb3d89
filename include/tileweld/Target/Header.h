// The C header of a compiled kernel.

#ifndef TILEWELD_TARGET_HEADER_H
#define TILEWELD_TARGET_HEADER_H

#include "tileweld/Runtime/Manifest.h"

#include <string>

namespace tileweld {

/// Plain C99, whatever the kernel, its tensors and its extents are called.
std::string makeHeader(const Manifest &manifest);

} // namespace tileweld

#endif // TILEWELD_TARGET_HEADER_H
