// What a kernel expects of its arguments' types and shapes.

#ifndef TILEWELD_LIB_CAPI_SIGNATURE_H
#define TILEWELD_LIB_CAPI_SIGNATURE_H

#include "tileweld-c/Kernel.h"
#include "tileweld/Runtime/Manifest.h"

namespace tileweld {

/// An argument of the manifest as the C API shows it.
struct Parameter {
  /// Such as `input 'x'`.
  std::string describe() const;

  std::string name;
  ArgumentRole role;
  TileweldType type;
  std::vector<SizeExpr> shape;
  /// Its position in the entry's `args`.
  size_t slot;
};

class Signature {
public:
  explicit Signature(const Manifest &manifest);

  std::span<const Parameter> getParameters() const { return parameters; }
  size_t getNumInputs() const { return numInputs; }

  // These are the C API's functions of the same names.
  TileweldError *inferDims(std::span<const TileweldTensor> tensors,
                           int64_t *dims) const;
  TileweldError *getShape(size_t argument, const int64_t *dims, int64_t *shape,
                          int32_t *rank) const;

  /// Checks the type, shape and device of the first arguments.
  TileweldError *check(std::span<const TileweldTensor> tensors,
                       const int64_t *dims) const;

private:
  TileweldError *checkDevice(const Parameter &parameter, int32_t device,
                             int32_t firstDevice) const;
  TileweldError *refuseShape(const Parameter &parameter,
                             const TileweldTensor &tensor,
                             std::span<const int64_t> dims) const;

  std::vector<Parameter> parameters;
  std::vector<std::string> symbols;
  size_t numInputs = 0;
  bool runsOnGPU;
};

} // namespace tileweld

#endif // TILEWELD_LIB_CAPI_SIGNATURE_H
