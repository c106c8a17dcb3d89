// From object files to a shared library.

#ifndef TILEWELD_LIB_TARGET_LINK_H
#define TILEWELD_LIB_TARGET_LINK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace tileweld {

/// Needs none of the target's libraries. Fails if an object calls a function
/// that is not in libc, libm or libgomp, as the library could then not load.
llvm::Expected<std::string>
linkLibrary(llvm::ArrayRef<llvm::StringRef> objects);

} // namespace tileweld

#endif // TILEWELD_LIB_TARGET_LINK_H
