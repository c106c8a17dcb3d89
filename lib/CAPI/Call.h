// The `args` of one call, checked against what a kernel's entry assumes.

#ifndef TILEWELD_LIB_CAPI_CALL_H
#define TILEWELD_LIB_CAPI_CALL_H

#include "Signature.h"

#include <memory>

namespace tileweld {

class Call {
public:
  Call(size_t numSlots, void *workspace) : pointers(numSlots + 1) {
    pointers.back() = workspace;
  }

  /// The tensors must have the parameters' types and shapes.
  TileweldError *bind(std::span<const Parameter> parameters,
                      const TileweldTensor *tensors);
  void *const *getPointers() const { return pointers.data(); }

private:
  struct Free {
    void operator()(std::byte *memory) const;
  };

  TileweldError *place(const Parameter &parameter,
                       const TileweldTensor &tensor);

  std::vector<void *> pointers;
  /// Of the inputs that were not packed.
  std::vector<std::unique_ptr<std::byte, Free>> copies;
};

} // namespace tileweld

#endif // TILEWELD_LIB_CAPI_CALL_H
