#include "Layout.h"

#include <array>
#include <cstring>

namespace {

struct TypeFacts {
  const char *name;
  int64_t bytes;
  int64_t alignment;
};

constexpr std::array<TypeFacts, TILEWELD_COMPLEX128 + 1> kTypes{{
    {"bool", 1, 1},
    {"int8", 1, 1},
    {"int16", 2, 2},
    {"int32", 4, 4},
    {"int64", 8, 8},
    {"uint8", 1, 1},
    {"uint16", 2, 2},
    {"uint32", 4, 4},
    {"uint64", 8, 8},
    {"float16", 2, 2},
    {"bfloat16", 2, 2},
    {"float32", 4, 4},
    {"float64", 8, 8},
    {"complex64", 8, 4},
    {"complex128", 16, 8},
}};

} // namespace

const char *tileweldTypeGetName(TileweldType type) {
  return type < kTypes.size() ? kTypes[type].name : "an unknown type";
}

int64_t tileweldTypeGetBytes(TileweldType type) {
  return type < kTypes.size() ? kTypes[type].bytes : 0;
}

namespace tileweld {
namespace {

/// The axes from `axis` on are dense, and take `bytes`.
struct DenseRun {
  int32_t axis;
  int64_t bytes;
};

DenseRun findDenseRun(const TileweldTensor &tensor) {
  DenseRun run{tensor.rank, kTypes[tensor.type].bytes};
  for (; run.axis > 0; --run.axis) {
    int64_t extent = tensor.shape[run.axis - 1];
    if (tensor.strides && extent != 1 &&
        tensor.strides[run.axis - 1] != run.bytes)
      break;
    run.bytes *= extent;
  }
  return run;
}

std::byte *packAxis(const TileweldTensor &tensor, DenseRun run, int32_t axis,
                    const std::byte *from, std::byte *to) {
  if (axis == run.axis) {
    std::memcpy(to, from, run.bytes);
    return to + run.bytes;
  }
  for (int64_t i = 0; i < tensor.shape[axis]; ++i)
    to = packAxis(tensor, run, axis + 1, from + (i * tensor.strides[axis]), to);
  return to;
}

} // namespace

int64_t countBytes(const TileweldTensor &tensor) {
  int64_t bytes = kTypes[tensor.type].bytes;
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    bytes *= tensor.shape[axis];
  return bytes;
}

bool isPacked(const TileweldTensor &tensor) {
  return findDenseRun(tensor).axis == 0 || countBytes(tensor) == 0;
}

bool isAligned(const TileweldTensor &tensor) {
  auto address = reinterpret_cast<uintptr_t>(tensor.data);
  return (address & (kTypes[tensor.type].alignment - 1)) == 0 ||
         countBytes(tensor) == 0;
}

void pack(const TileweldTensor &tensor, std::byte *packed) {
  packAxis(tensor, findDenseRun(tensor), 0,
           static_cast<const std::byte *>(tensor.data), packed);
}

} // namespace tileweld
