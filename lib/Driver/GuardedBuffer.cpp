#include "GuardedBuffer.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Process.h"

#include <algorithm>
#include <sys/mman.h>

namespace tileweld {

constexpr std::byte kPoison{0x7B};

static bool isPoisoned(std::span<const std::byte> bytes) {
  return std::ranges::count(bytes, kPoison) == std::ssize(bytes);
}

llvm::Expected<GuardedBuffer> GuardedBuffer::allocate(size_t size,
                                                      GuardedEnd end) {
  size_t page = llvm::sys::Process::getPageSizeEstimate();
  size_t inner = llvm::alignTo(size, page);
  size_t total = inner + 2 * page;
  void *start =
      mmap(nullptr, total, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  auto refuse = [&] {
    return llvm::createStringError("not enough memory for %zu bytes", size);
  };
  if (start == MAP_FAILED)
    return refuse();

  GuardedBuffer buffer;
  buffer.mapping.reset(start, [total](void *memory) { munmap(memory, total); });
  buffer.pages = {static_cast<std::byte *>(start) + page, inner};
  if (mprotect(buffer.pages.data(), inner, PROT_READ | PROT_WRITE) != 0)
    return refuse();
  std::ranges::fill(buffer.pages, kPoison);
  bool isFront = end == GuardedEnd::Front;
  buffer.bytes = isFront ? buffer.pages.first(size) : buffer.pages.last(size);
  buffer.margin = isFront ? buffer.pages.last(inner - size)
                          : buffer.pages.first(inner - size);
  return buffer;
}

void GuardedBuffer::makeReadOnly() const {
  mprotect(pages.data(), pages.size(), PROT_READ);
}

bool GuardedBuffer::isMarginIntact() const { return isPoisoned(margin); }

} // namespace tileweld
