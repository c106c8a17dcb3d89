// The `op_list` form, in which compile jobs describe a kernel.

#ifndef TILEWELD_LIB_IMPORT_OPLIST_H
#define TILEWELD_LIB_IMPORT_OPLIST_H

#include "KernelDesc.h"

#include <array>

namespace tileweld {

/// How a node's `type` maps to an op of the other forms.
struct NodeType {
  llvm::StringRef type;
  llvm::StringRef op;
  /// The op's names of the attributes, in the order of `attr_desc`.
  std::array<llvm::StringRef, 3> attrs = {};
};

/// Reports a type that is not known to mean the same in both forms.
llvm::Expected<NodeType> lookUpNodeType(llvm::StringRef type);

/// The op's name for an attribute that a node calls `name`.
llvm::StringRef translateAttrName(llvm::StringRef name);

/// Reads a job's content, or a whole job.
KernelDesc readOpList(const JSON &root, mlir::MLIRContext *context,
                      llvm::BumpPtrAllocator &memory, FirstError &error);

} // namespace tileweld

#endif // TILEWELD_LIB_IMPORT_OPLIST_H
