// A copy of a kernel that reports when each thread works on each fusion.

#ifndef TILEWELD_LIB_TARGET_TRACING_H
#define TILEWELD_LIB_TARGET_TRACING_H

#include "llvm/IR/Function.h"
#include "llvm/Support/Error.h"

namespace tileweld {

/// The copy has one more parameter, `void (*mark)(int32_t)`. It calls that with
/// the fusion's number before each task, and with -1 after it. The tasks
/// themselves are shared with `kernel`.
llvm::Expected<llvm::Function *>
addTracedCopy(llvm::Function &kernel, llvm::ArrayRef<unsigned> taskFusions);

} // namespace tileweld

#endif // TILEWELD_LIB_TARGET_TRACING_H
