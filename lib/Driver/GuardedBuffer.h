// Memory in which a stray access by a kernel does not go unnoticed.

#ifndef TILEWELD_LIB_DRIVER_GUARDEDBUFFER_H
#define TILEWELD_LIB_DRIVER_GUARDEDBUFFER_H

#include "llvm/Support/Error.h"

#include <cstddef>
#include <memory>
#include <span>

namespace tileweld {

/// The end of a buffer that touches a guard page. The other has a margin.
enum class GuardedEnd : uint8_t { Front, Back };

/// Bytes between two inaccessible pages, shared with forked children.
class GuardedBuffer {
public:
  /// The bytes and the margin start out as `Tensor::poison` leaves them.
  static llvm::Expected<GuardedBuffer> allocate(size_t size, GuardedEnd end);

  std::span<std::byte> getBytes() const { return bytes; }
  void makeReadOnly() const;
  bool isMarginIntact() const;

private:
  std::shared_ptr<void> mapping;
  /// All that lies between the guards.
  std::span<std::byte> pages;
  std::span<std::byte> bytes;
  std::span<std::byte> margin;
};

} // namespace tileweld

#endif // TILEWELD_LIB_DRIVER_GUARDEDBUFFER_H
