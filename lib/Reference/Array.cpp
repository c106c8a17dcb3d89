#include "Array.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Parallel.h"

using llvm::ArrayRef;

namespace tileweld::reference {

/// Enough elements to be worth waking a thread for.
constexpr int64_t kPieceSize = 1 << 16;

/// Calls `function` with a value of the C++ type of an integer or a bool.
template <typename Function>
static void withIntegerType(ElementType type, Function function) {
  bool isSigned = isSignedInteger(type);
  switch (getByteWidth(type)) {
  case 1:
    return isSigned ? function(int8_t{}) : function(uint8_t{});
  case 2:
    return isSigned ? function(int16_t{}) : function(uint16_t{});
  case 4:
    return isSigned ? function(int32_t{}) : function(uint32_t{});
  default:
    return isSigned ? function(int64_t{}) : function(uint64_t{});
  }
}

template <typename Stored, typename T, typename Decode = std::identity>
static void loadAs(const Storage &storage, ArrayRef<int64_t> offsets,
                   T *elements, Decode decode = {}) {
  const Stored *low = storage.low->as<Stored>().data();
  const Stored *high = storage.high->as<Stored>().data();
  for (int64_t offset : offsets) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): a number, not a character
    elements->low = decode(low[offset]);
    elements->high = low == high ? elements->low : decode(high[offset]);
    ++elements;
  }
}

template <typename Stored, typename T, typename Encode = std::identity>
static void storeAs(const Storage &storage, int64_t start, ArrayRef<T> elements,
                    Encode encode = {}) {
  Stored *low = storage.low->as<Stored>().data() + start;
  Stored *high = storage.high->as<Stored>().data() + start;
  for (const T &element : elements) {
    *low++ = static_cast<Stored>(encode(element.low));
    *high++ = static_cast<Stored>(encode(element.high));
  }
}

Result<Storage> Storage::allocate(ElementType type, ArrayRef<int64_t> shape) {
  Storage storage;
  for (std::shared_ptr<Tensor> *end : {&storage.low, &storage.high}) {
    Result<Tensor> tensor = Tensor::allocate(type, shape);
    if (!tensor)
      return tensor.fault();
    *end = std::make_shared<Tensor>(std::move(*tensor));
  }
  return storage;
}

void Storage::load(ArrayRef<int64_t> offsets, Real *elements) const {
  switch (low->getType()) {
  case ElementType::F16:
    return loadAs<uint16_t>(*this, offsets, elements, extendF16);
  case ElementType::BF16:
    return loadAs<uint16_t>(*this, offsets, elements, extendBF16);
  case ElementType::F32:
    return loadAs<float>(*this, offsets, elements);
  default:
    return loadAs<double>(*this, offsets, elements);
  }
}

void Storage::load(ArrayRef<int64_t> offsets, Whole *elements) const {
  withIntegerType(low->getType(), [&]<typename Stored>(Stored) {
    loadAs<Stored>(*this, offsets, elements);
  });
}

void Storage::store(int64_t start, ArrayRef<Real> elements) const {
  switch (low->getType()) {
  case ElementType::F16:
    return storeAs<uint16_t>(*this, start, elements, roundToF16);
  case ElementType::BF16:
    return storeAs<uint16_t>(*this, start, elements, roundToBF16);
  case ElementType::F32:
    return storeAs<float>(*this, start, elements);
  default:
    return storeAs<double>(*this, start, elements);
  }
}

void Storage::store(int64_t start, ArrayRef<Whole> elements) const {
  withIntegerType(low->getType(), [&]<typename Stored>(Stored) {
    storeAs<Stored>(*this, start, elements);
  });
}

int64_t multiply(ArrayRef<int64_t> sizes) { return llvm::product_of(sizes); }

int64_t Array::getNumElements() const { return multiply(shape); }

Sizes getRowMajorStrides(ArrayRef<int64_t> shape) {
  Sizes strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back(multiply(shape.drop_front(axis + 1)));
  return strides;
}

StridedLayout::StridedLayout(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides)
    : sizes{1}, steps{0} {
  for (auto [size, stride] :
       llvm::zip_equal(llvm::reverse(shape), llvm::reverse(strides))) {
    if (sizes.back() == 1) {
      sizes.back() = size;
      steps.back() = stride;
    } else if (size == 1 || stride == sizes.back() * steps.back()) {
      sizes.back() *= size;
    } else {
      sizes.push_back(size);
      steps.push_back(stride);
    }
  }
}

void StridedLayout::getOffsets(int64_t start, int64_t count,
                               int64_t *offsets) const {
  Sizes index;
  int64_t offset = 0;
  for (auto [size, step] : llvm::zip_equal(sizes, steps)) {
    index.push_back(start % size);
    offset += index.back() * step;
    start /= size;
  }
  while (count > 0) {
    int64_t run = std::min(count, sizes[0] - index[0]);
    int64_t step = steps[0];
    for (int64_t i = 0; i < run; ++i, offset += step)
      *offsets++ = offset;
    count -= run;
    index[0] += run;
    for (size_t axis = 0; axis + 1 < sizes.size() && index[axis] == sizes[axis];
         ++axis) {
      offset += steps[axis + 1] - sizes[axis] * steps[axis];
      index[axis] = 0;
      ++index[axis + 1];
    }
  }
}

ArrayPtr viewStorage(Storage storage, ArrayRef<int64_t> shape,
                     ArrayRef<int64_t> strides) {
  auto read = [storage, layout = StridedLayout(shape, strides)](
                  int64_t start, int64_t count, auto *elements) {
    Block<int64_t> offsets;
    layout.getOffsets(start, count, offsets.data());
    storage.load(ArrayRef(offsets.data(), count), elements);
  };
  Array array{storage.low->getType(), Sizes(shape), Reader<Whole>(read)};
  if (isFloat(array.type))
    array.reader = Reader<Real>(read);
  array.storage = std::move(storage);
  array.strides = Sizes(strides);
  return std::make_shared<Array>(std::move(array));
}

void forEachPiece(int64_t count, int64_t weight,
                  llvm::function_ref<void(int64_t, int64_t)> function) {
  int64_t step =
      std::max<int64_t>(kPieceSize / std::max<int64_t>(weight, 1), 1);
  if (count <= step)
    return function(0, count);
  llvm::parallelFor(0, llvm::divideCeil(count, step), [&](size_t piece) {
    int64_t begin = static_cast<int64_t>(piece) * step;
    function(begin, std::min(begin + step, count));
  });
}

template <typename T>
static void copyRange(const Array &array, const Storage &storage, int64_t begin,
                      int64_t end) {
  Block<T> block;
  for (int64_t start = begin; start < end; start += kBlockSize) {
    int64_t count = std::min(kBlockSize, end - start);
    array.read(start, count, block.data());
    storage.store(start, ArrayRef<T>(block.data(), count));
  }
}

Result<Storage> copyToStorage(const Array &array) {
  Result<Storage> storage = Storage::allocate(array.type, array.shape);
  if (!storage)
    return storage;
  auto copy = isFloat(array.type) ? copyRange<Real> : copyRange<Whole>;
  forEachPiece(array.getNumElements(), 1, [&](int64_t begin, int64_t end) {
    copy(array, *storage, begin, end);
  });
  return storage;
}

Result<ArrayPtr> materialize(ArrayPtr array) {
  if (array->storage.low)
    return array;
  Result<Storage> storage = copyToStorage(*array);
  if (!storage)
    return storage.fault();
  const Tensor &low = *storage->low;
  if (std::equal(low.data(), low.data() + low.getNumBytes(),
                 storage->high->data()))
    storage->high = storage->low;
  return viewStorage(std::move(*storage), array->shape);
}

} // namespace tileweld::reference
