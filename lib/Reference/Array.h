// The interpreter's tensors. Most are never stored: they compute a block of
// elements when asked, so the product inside a matrix multiplication takes no
// memory, and a chain of pointwise ops stays in the cache.

#ifndef TILEWELD_LIB_REFERENCE_ARRAY_H
#define TILEWELD_LIB_REFERENCE_ARRAY_H

#include "Interval.h"

#include "tileweld/Runtime/Tensor.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <functional>
#include <memory>
#include <variant>

namespace tileweld::reference {

constexpr int64_t kBlockSize = 256;
template <typename T>
using Block = std::array<T, kBlockSize>;

using Sizes = llvm::SmallVector<int64_t, 6>;

/// The two ends of each element, in row-major order. They may be one tensor.
struct Storage {
  static Result<Storage> allocate(ElementType type,
                                  llvm::ArrayRef<int64_t> shape);

  void load(llvm::ArrayRef<int64_t> offsets, Real *elements) const;
  void load(llvm::ArrayRef<int64_t> offsets, Whole *elements) const;
  void store(int64_t start, llvm::ArrayRef<Real> elements) const;
  void store(int64_t start, llvm::ArrayRef<Whole> elements) const;

  std::shared_ptr<Tensor> low;
  std::shared_ptr<Tensor> high;
};

/// Gives `count` elements, at most a block, from row-major position `start` on.
/// Several threads may call it at once.
template <typename T>
using Reader = std::function<void(int64_t start, int64_t count, T *elements)>;

struct Array {
  int64_t getNumElements() const;
  template <typename T>
  void read(int64_t start, int64_t count, T *elements) const {
    (*std::get_if<Reader<T>>(&reader))(start, count, elements);
  }

  /// A type that holds the elements exactly: `F32` for unrounded `f16`.
  ElementType type;
  Sizes shape;
  std::variant<Reader<Real>, Reader<Whole>> reader;
  /// The longest chain of ops that reading runs.
  unsigned depth = 0;
  /// Where the elements lie, if they are stored.
  Storage storage = {};
  Sizes strides = {};
  /// The two stored arrays of which it is the product, if it is one.
  llvm::SmallVector<std::shared_ptr<const Array>, 2> factors = {};
};

using ArrayPtr = std::shared_ptr<const Array>;

template <typename T>
ArrayPtr makeArray(ElementType type, llvm::ArrayRef<int64_t> shape,
                   unsigned depth, Reader<T> reader) {
  return std::make_shared<Array>(
      Array{type, Sizes(shape), std::move(reader), depth});
}

int64_t multiply(llvm::ArrayRef<int64_t> sizes);
Sizes getRowMajorStrides(llvm::ArrayRef<int64_t> shape);

/// Maps the row-major positions of a shape to offsets, by a stride for each
/// axis.
class StridedLayout {
public:
  StridedLayout(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides);
  void getOffsets(int64_t start, int64_t count, int64_t *offsets) const;

private:
  /// Innermost first, with neighbours merged where the strides allow.
  Sizes sizes;
  Sizes steps;
};

ArrayPtr viewStorage(Storage storage, llvm::ArrayRef<int64_t> shape,
                     llvm::ArrayRef<int64_t> strides);
inline ArrayPtr viewStorage(Storage storage, llvm::ArrayRef<int64_t> shape) {
  return viewStorage(std::move(storage), shape, getRowMajorStrides(shape));
}

/// Computes every element into new memory.
Result<Storage> copyToStorage(const Array &array);
/// `array` itself if it is stored, else a stored copy.
Result<ArrayPtr> materialize(ArrayPtr array);

/// Calls `function` on pieces of `[0, count)`, from several threads. Each index
/// stands for `weight` elements of work.
void forEachPiece(
    int64_t count, int64_t weight,
    llvm::function_ref<void(int64_t begin, int64_t end)> function);

} // namespace tileweld::reference

#endif // TILEWELD_LIB_REFERENCE_ARRAY_H
