// A Python array's memory, borrowed for one call.

#ifndef TILEWELD_PYTHON_ARRAY_H
#define TILEWELD_PYTHON_ARRAY_H

#include "DLPack.h"

#include "tileweld-c/Kernel.h"

#include <array>
#include <stdexcept>

namespace tileweld {

/// Says what is wrong with an array, as the predicate of a sentence.
struct UnusableArray : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Tries the fastest protocol first: DLPack's table of C functions, the buffer
/// protocol, then `__dlpack__`.
class Array {
public:
  Array() { buffer.obj = nullptr; }
  Array(const Array &) = delete;
  Array &operator=(const Array &) = delete;
  ~Array() { PyBuffer_Release(&buffer); }

  /// Call once. The result is valid while this object lives.
  TileweldTensor borrow(nanobind::handle array);

  /// The stream on which the array's library is working, or the default one.
  void *getStream(int32_t device) const;

private:
  TileweldTensor describeBuffer() const;
  TileweldTensor describe(const dlpack::Tensor &tensor);
  TileweldTensor borrowExchanged(nanobind::handle array);
  TileweldTensor borrowCapsule(nanobind::handle array);

  nanobind::object owner;
  Py_buffer buffer;
  const dlpack::ExchangeAPI *exchange = nullptr;
  // Copied, because another thread may resize the array during the call.
  std::array<int64_t, TILEWELD_MAX_RANK> shape;
  std::array<int64_t, TILEWELD_MAX_RANK> strides;
};

} // namespace tileweld

#endif // TILEWELD_PYTHON_ARRAY_H
