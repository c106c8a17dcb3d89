// The entries through which MindSpore calls a kernel. Both call the C entry,
// which the module must already have.

#ifndef TILEWELD_LIB_TARGET_MINDSPOREENTRIES_H
#define TILEWELD_LIB_TARGET_MINDSPOREENTRIES_H

#include "tileweld/Runtime/Manifest.h"
#include "tileweld/Target/EntryOptions.h"

#include "llvm/IR/Module.h"

namespace tileweld {

/// Exports `ENTRY_aot`, for `ops.Custom(func_type="aot")`, and for a CPU any
/// `akgEntry`. A kernel that takes weights gets neither.
void addMindSporeEntries(llvm::Module &module, const Manifest &manifest,
                         const EntryOptions &options);

} // namespace tileweld

#endif // TILEWELD_LIB_TARGET_MINDSPOREENTRIES_H
