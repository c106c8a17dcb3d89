// Code that asks whether the processor can run a kernel.

#ifndef TILEWELD_LIB_TARGET_PROCESSORCHECK_H
#define TILEWELD_LIB_TARGET_PROCESSORCHECK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/IR/Module.h"

#include <string>

namespace tileweld {

/// Adds a function `i1 ()` that is true where the processor and the operating
/// system support those of `features` that generated code can come to use.
/// Returns null if every processor of the architecture does.
llvm::Function *addProcessorCheck(llvm::Module &module,
                                  llvm::ArrayRef<std::string> features);

} // namespace tileweld

#endif // TILEWELD_LIB_TARGET_PROCESSORCHECK_H
