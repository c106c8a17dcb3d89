// What the readers of the JSON forms share: keys, shapes, types and messages.

#ifndef TILEWELD_LIB_IMPORT_DESCREADER_H
#define TILEWELD_LIB_IMPORT_DESCREADER_H

#include "KernelDesc.h"

namespace tileweld {

class DescReader {
public:
  DescReader(mlir::MLIRContext *context, llvm::BumpPtrAllocator &memory,
             FirstError &error)
      : context(context), memory(memory), error(error) {}

protected:
  using Kind = JSON::Kind;

  void fail(const JSON &where, const llvm::Twine &message);
  bool expect(const JSON &value, Kind kind, const llvm::Twine &role);
  const JSON *find(const JSON &object, llvm::StringRef key,
                   bool required = false);
  llvm::StringRef readString(const JSON &object, llvm::StringRef key,
                             bool required = false);
  llvm::ArrayRef<JSON> readList(const JSON &object, llvm::StringRef key,
                                bool required = false);
  /// A required list, within the limit on ops.
  llvm::ArrayRef<JSON> readOps(const JSON &object, llvm::StringRef key);

  llvm::ArrayRef<ExtentDesc> readShape(const JSON &tensor, const JSON &shape);
  /// Sets the type of `desc`, and checks the size that its shape then gives.
  void readType(const JSON &tensor, llvm::StringRef key, TensorDesc &desc);

  template <typename T>
  llvm::MutableArrayRef<T> keep(llvm::ArrayRef<T> values) {
    return values.copy(memory);
  }

  mlir::MLIRContext *context;
  llvm::BumpPtrAllocator &memory;
  FirstError &error;
  /// What is being read, for messages.
  const OpDesc *currentOp = nullptr;
  llvm::StringRef currentTensor;

private:
  ExtentDesc readExtent(const JSON &size, const JSON *symbol);
};

} // namespace tileweld

#endif // TILEWELD_LIB_IMPORT_DESCREADER_H
