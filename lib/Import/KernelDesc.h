// What a kernel file says, checked for form but not yet for meaning.

#ifndef TILEWELD_LIB_IMPORT_KERNELDESC_H
#define TILEWELD_LIB_IMPORT_KERNELDESC_H

#include "DataType.h"
#include "JSON.h"

#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace tileweld {

struct ExtentDesc {
  /// -1 if the extent is not known before the kernel runs.
  int64_t size = -1;
  /// Empty if the file names none.
  llvm::StringRef symbol;
  Offset offset = 0;
};

struct TensorDesc {
  llvm::StringRef name;
  DataType type;
  std::optional<llvm::ArrayRef<ExtentDesc>> shape;
  llvm::StringRef format;
  /// Set for a constant.
  const JSON *value = nullptr;
  Offset offset = 0;
};

struct AttrDesc {
  llvm::StringRef name;
  const JSON *value = nullptr;
};

struct OpDesc {
  llvm::StringRef name;
  llvm::ArrayRef<TensorDesc> operands;
  llvm::ArrayRef<TensorDesc> results;
  llvm::ArrayRef<AttrDesc> attrs;
  /// The place of the name.
  Offset offset = 0;

  /// As in "op 'Add' giving 'sum'".
  std::string describe() const;
};

struct KernelDesc {
  llvm::StringRef name;
  llvm::ArrayRef<TensorDesc> inputs;
  /// Empty if a single op's results are all to be inferred.
  llvm::ArrayRef<TensorDesc> outputs;
  std::vector<OpDesc> ops;
  /// The vector extension that packed matrices were laid out for.
  llvm::StringRef cpuFeature;
  Offset offset = 0;
};

/// Reads a composite or a single-op file. The result points into `memory`.
KernelDesc readKernelDesc(const JSON &root, mlir::MLIRContext *context,
                          llvm::BumpPtrAllocator &memory, FirstError &error);

} // namespace tileweld

#endif // TILEWELD_LIB_IMPORT_KERNELDESC_H
