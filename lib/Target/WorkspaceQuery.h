// The exported function that sizes a symbolic kernel's workspace.

#ifndef TILEWELD_LIB_TARGET_WORKSPACEQUERY_H
#define TILEWELD_LIB_TARGET_WORKSPACEQUERY_H

#include "tileweld/Runtime/Manifest.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace tileweld {

/// Adds `int64_t ENTRY_workspace_bytes(const int64_t *dims)`. It returns -1 if
/// `dims` is null or gives a tensor a negative extent or more than 2^48 bytes.
llvm::Function *addWorkspaceQuery(llvm::Module &module,
                                  const Manifest &manifest);

/// The value of `size` for the extents at `dims`, or -1 if it overflows.
llvm::Value *emitSize(llvm::IRBuilder<> &builder, const SizeExpr &size,
                      llvm::Value *dims, size_t numDims);

} // namespace tileweld

#endif // TILEWELD_LIB_TARGET_WORKSPACEQUERY_H
