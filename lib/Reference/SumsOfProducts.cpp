// A large matrix product, for which an interval for each term would take
// minutes. Intervals become a middle and a radius, which multiply as matrices.

#include "Combiners.h"
#include "Ops.h"

#include <atomic>

using namespace mlir;

namespace tileweld::reference {
namespace {

constexpr int64_t kMinProducts = 1 << 20;
constexpr int64_t kSide = 64;
using Square = std::array<std::array<double, kSide>, kSide>;

/// The axes of one kind, and how far each moves in the factors and the result.
struct AxisGroup {
  int64_t count() const { return multiply(sizes); }
  std::array<int64_t, kSide> getOffsets(size_t array, int64_t start) const {
    std::array<int64_t, kSide> offsets{};
    StridedLayout(sizes, strides[array])
        .getOffsets(start, std::min(kSide, count() - start), offsets.data());
    return offsets;
  }

  Sizes sizes;
  std::array<Sizes, 3> strides;
};

/// A square of a matrix, with zeros beyond its edges.
struct Patch {
  void load(const Storage &storage, size_t array, int64_t base,
            const AxisGroup &down, int64_t top, const AxisGroup &across,
            int64_t left) {
    std::array<int64_t, kSide> rows = down.getOffsets(array, top);
    std::array<int64_t, kSide> columns = across.getOffsets(array, left);
    int64_t width = std::min(kSide, across.count() - left);
    hasRadius = false;
    for (int64_t row = 0; row < kSide; ++row) {
      std::array<Real, kSide> elements{};
      std::array<int64_t, kSide> offsets = columns;
      for (int64_t &offset : offsets)
        offset += base + rows[row];
      if (top + row < down.count())
        storage.load(ArrayRef(offsets).take_front(width), elements.data());
      for (auto [column, x] : llvm::enumerate(elements)) {
        middle[row][column] = x.low / 2 + x.high / 2;
        radius[row][column] = x.high / 2 - x.low / 2;
        magnitude[row][column] = std::max(-x.low, x.high);
        hasRadius |= !x.isPoint();
      }
    }
  }

  Square middle;
  Square radius;
  Square magnitude;
  bool hasRadius;
};

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "fma", "default")))
#endif
void addProduct(const Square &lhs, const Square &rhs, Square &sums) {
  for (int64_t row = 0; row < kSide; ++row) {
    std::array<double, kSide> totals = sums[row];
    for (int64_t term = 0; term < kSide; ++term)
#pragma GCC unroll 64
      for (int64_t column = 0; column < kSide; ++column)
        totals[column] += lhs[row][term] * rhs[term][column];
    sums[row] = totals;
  }
}

class MatrixProduct {
public:
  MatrixProduct(const Step &step, const Storage &result)
      : factors(step.operands[0]->factors), result(result),
        combiner{RealFormat(result.low->getType(), step.leeway)} {
    ArrayRef<int64_t> summed = cast<ReduceOp>(step.op).getAxes();
    Sizes resultStrides = getRowMajorStrides(step.shape);
    for (int64_t axis : summed)
      resultStrides.insert(resultStrides.begin() + axis, 0);
    for (auto [axis, size] : llvm::enumerate(step.operands[0]->shape)) {
      std::array strides{factors[0]->strides[axis], factors[1]->strides[axis],
                         resultStrides[axis]};
      AxisGroup &group = llvm::is_contained(summed, axis) ? terms
                         : strides[1] == 0                ? rows
                         : strides[0] == 0                ? columns
                                                          : batch;
      group.sizes.push_back(size);
      for (auto [list, stride] : llvm::zip_equal(group.strides, strides))
        list.push_back(stride);
    }
  }

  bool run() {
    if (std::min(rows.count(), columns.count()) < kSide / 16)
      return false;
    int64_t down = llvm::divideCeilSigned(rows.count(), kSide);
    int64_t across = llvm::divideCeilSigned(columns.count(), kSide);
    forEachPiece(batch.count() * down * across, kSide * kSide * terms.count(),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t index = begin; index < end && isFinite; ++index)
                     computeSquare(index / across / down,
                                   index / across % down * kSide,
                                   index % across * kSide);
                 });
    return isFinite;
  }

private:
  void computeSquare(int64_t matrix, int64_t top, int64_t left) {
    auto getBase = [&](size_t array) {
      return batch.getOffsets(array, matrix)[0];
    };
    std::vector<Patch> patches(3);
    Patch &lhs = patches[0], &rhs = patches[1], &sums = patches[2];
    for (int64_t term = 0; term < terms.count(); term += kSide) {
      lhs.load(factors[0]->storage, 0, getBase(0), rows, top, terms, term);
      rhs.load(factors[1]->storage, 1, getBase(1), terms, term, columns, left);
      addProduct(lhs.middle, rhs.middle, sums.middle);
      addProduct(lhs.magnitude, rhs.magnitude, sums.magnitude);
      if (lhs.hasRadius)
        addProduct(lhs.radius, rhs.magnitude, sums.radius);
      if (rhs.hasRadius)
        addProduct(lhs.magnitude, rhs.radius, sums.radius);
    }
    std::array<int64_t, kSide> rowOffsets = rows.getOffsets(2, top);
    std::array<int64_t, kSide> columnOffsets = columns.getOffsets(2, left);
    int64_t base = getBase(2);
    for (int64_t row : llvm::seq(std::min(kSide, rows.count() - top)))
      for (int64_t column : llvm::seq(std::min(kSide, columns.count() - left)))
        result.store(base + rowOffsets[row] + columnOffsets[column],
                     ArrayRef<Real>(finish(sums, row, column)));
  }

  Real finish(const Patch &sums, int64_t row, int64_t column) {
    const RealFormat &format = combiner.format;
    double middle = sums.middle[row][column];
    double magnitude = sums.magnitude[row][column];
    auto count = static_cast<double>(terms.count());
    if (!(magnitude <= format.largest))
      isFinite = false;
    // Each product may be rounded, to a subnormal number too.
    double radius = sums.radius[row][column];
    if (format.leeway != Leeway::None)
      radius += format.epsilon * (magnitude + count * format.smallestNormal);
    return combiner.finish(
        {{middle - radius, middle + radius}, magnitude, count});
  }

  ArrayRef<ArrayPtr> factors;
  const Storage &result;
  SumCombiner combiner;
  AxisGroup batch;
  AxisGroup rows;
  AxisGroup columns;
  AxisGroup terms;
  std::atomic<bool> isFinite = true;
};

} // namespace

bool sumProducts(const Step &step, const Storage &result) {
  const Array &products = *step.operands[0];
  return isa<ReduceOp>(step.op) && !products.factors.empty() &&
         products.getNumElements() >= kMinProducts &&
         MatrixProduct(step, result).run();
}

} // namespace tileweld::reference
