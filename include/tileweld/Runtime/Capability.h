// Which generation of GPU this host has.

#ifndef TILEWELD_RUNTIME_CAPABILITY_H
#define TILEWELD_RUNTIME_CAPABILITY_H

#include "tileweld/Runtime/Result.h"

namespace tileweld {

/// Of the first GPU that the driver shows, such as 9 for `sm_90`.
Result<int> getMajorCapability();

} // namespace tileweld

#endif // TILEWELD_RUNTIME_CAPABILITY_H
