#include "MicroKernel.h"

#include "../Elements/Accumulator.h"
#include "../Elements/Loops.h"

#include "tileweld/Analysis/Contraction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

/// Keeps the loop's own instructions from competing with the multiplications.
constexpr int64_t kUnrolledTerms = 2;

using StepBody = function_ref<void(Value start, int64_t width)>;

/// The number of steps of each width, widest first.
using StepCounts = std::map<int64_t, int64_t, std::greater<>>;

/// If it `balances`, a narrow last step shares the work of the one before.
static StepCounts countSteps(int64_t count, int64_t width, bool balances) {
  StepCounts steps{{width, count / width}};
  int64_t rest = count % width;
  if (balances && count > width && rest != 0 && 2 * rest < width) {
    --steps[width];
    ++steps[(width + rest) / 2];
    rest = (width + rest + 1) / 2;
  }
  ++steps[rest];
  std::erase_if(steps, [](auto step) { return step.first * step.second == 0; });
  return steps;
}

/// Covers `count`, which is one of `counts`.
static void emitKnownSteps(IndexBuilder &builder, Value count,
                           ArrayRef<int64_t> counts, int64_t width,
                           bool balances, StepBody body) {
  StepCounts widths;
  for (int64_t known : counts)
    widths.merge(countSteps(known, width, balances));
  Value begin = builder.constant(0);
  for (int64_t size : llvm::make_first_range(widths)) {
    Value length;
    for (int64_t known : counts) {
      Value own =
          builder.constant(size * countSteps(known, width, balances)[size]);
      length = length ? builder.createOrFold<arith::SelectOp>(
                            builder.isEqual(count, builder.constant(known)),
                            own, length)
                      : own;
    }
    Value end = builder.add(begin, length);
    builder.emitFor(begin, end, size, {}, [&](Value start, ValueRange) {
      body(start, size);
      return Carried();
    });
    begin = end;
  }
}

/// Covers `count`, a multiple of `granule`, with steps of `width`, and the rest
/// with at most one step of each smaller power of two.
static void emitSteps(IndexBuilder &builder, Value count, int64_t granule,
                      int64_t width, StepBody body) {
  Value begin = builder.constant(0);
  auto cover = [&](int64_t size) {
    Value rest = builder.createOrFold<arith::RemUIOp>(builder.sub(count, begin),
                                                      builder.constant(size));
    Value end = builder.sub(count, rest);
    if (!isEqualConstantIntOrValue(begin, end))
      builder.emitFor(begin, end, size, {}, [&](Value start, ValueRange) {
        body(start, size);
        return Carried();
      });
    begin = end;
  };
  cover(width);
  int64_t finest = int64_t{1} << std::countr_zero<uint64_t>(granule | width);
  if (granule % width != 0)
    for (int64_t size = llvm::bit_floor<uint64_t>(width - 1); size >= finest;
         size /= 2)
      cover(size);
}

/// The distance of element `index` from the first, in the `outer` levels.
static Value locateOuter(IndexBuilder &builder,
                         ArrayRef<std::pair<int64_t, Extent>> outer,
                         Extent stride, Value index) {
  Value distance = builder.constant(0);
  for (const auto &[count, next] : outer) {
    Value size = builder.constant(count);
    distance = builder.add(
        distance,
        builder.mul(builder.createOrFold<arith::RemUIOp>(index, size), stride));
    index = builder.createOrFold<arith::DivUIOp>(index, size);
    stride = next;
  }
  return builder.add(distance, builder.mul(index, stride));
}

namespace {

/// One tile of sums: a vector of `columns` lanes for each of `rows` rows.
class MicroKernel {
public:
  MicroKernel(IndexBuilder &builder, const RegisterTiling &tiling,
              const MatrixProduct &product, Value row, int64_t rows,
              Value column, int64_t columns)
      : builder(builder), tiling(tiling), product(product),
        accumulator(builder, tiling.sum), rows(rows),
        type(VectorType::get(columns, accumulator.getElementType())),
        rowOffsets(locateRows(row)), column(column),
        columnOffset(product.columns.computed ? Value()
                                              : product.columns.locate(column)),
        sumOffset(builder.add(builder.add(product.sumOffset, column),
                              builder.mul(row, tiling.sumPitch))),
        upcomingOffset(locateUpcoming(row, column)) {}

  void emit();

private:
  int64_t getTermElements(Value buffer) const {
    return tiling.dot ? 4 / getElementBytes(getElementTypeOrSelf(buffer)) : 1;
  }
  Value load(Value buffer, Value offset, int64_t lanes);
  Value locateUpcoming(Value row, Value column);
  Carried locateRows(Value row);
  Carried addTerms(Value first, Value distance, Value count, int64_t granule,
                   ValueRange sums);
  void prefetchColumns(Value term);
  Value loadColumns(Value term);
  Value forEachTerm(Value first, int64_t count, function_ref<void(Value)> use);
  Carried addTerm(Value columns, Value distance, ValueRange sums);
  void emitRun(Value isFirst, function_ref<Carried(Carried)> add);
  void emitEvenRuns(Value first, Value distance, Value count, int64_t granule,
                    int64_t most);

  IndexBuilder &builder;
  const RegisterTiling &tiling;
  const MatrixProduct &product;
  Accumulator accumulator;
  int64_t rows;
  VectorType type;
  Carried rowOffsets;
  Value column;
  Value columnOffset;
  Value sumOffset;
  Value upcomingOffset;
};

} // namespace

/// The steps of rows take turns at the cache lines of each term, which spreads
/// the wait for memory over all of them.
Value MicroKernel::locateUpcoming(Value row, Value column) {
  if (!product.upcoming)
    return {};
  int64_t line =
      kCacheLineBytes /
      getElementBytes(getElementTypeOrSelf(product.upcoming->buffer)) /
      getTermElements(product.upcoming->buffer);
  Value turn = arith::RemUIOp::create(
      builder,
      arith::CeilDivUIOp::create(builder, row, builder.constant(tiling.rows)),
      builder.constant(llvm::divideCeilSigned(type.getNumElements(), line)));
  return builder.add(product.upcoming->locate(column), builder.mul(turn, line));
}

Carried MicroKernel::locateRows(Value row) {
  const Spacing &spacing = product.rows.rows;
  auto locate = [&](Value index) {
    return builder.add(product.rows.offset, locateOuter(builder, spacing.outer,
                                                        spacing.stride, index));
  };
  Carried offsets{locate(row)};
  for (int64_t next : llvm::seq<int64_t>(1, rows))
    offsets.push_back(spacing.isEven()
                          ? builder.add(offsets.front(),
                                        builder.extent(spacing.stride * next))
                          : locate(builder.add(row, next)));
  return offsets;
}

Value MicroKernel::load(Value buffer, Value offset, int64_t lanes) {
  int64_t elements = getTermElements(buffer);
  return vector::LoadOp::create(
      builder, VectorType::get(lanes * elements, getElementTypeOrSelf(buffer)),
      buffer, builder.mul(offset, elements));
}

void MicroKernel::prefetchColumns(Value term) {
  const ColumnMatrix &upcoming = *product.upcoming;
  Value offset =
      builder.add(upcomingOffset, builder.mul(term, upcoming.termStride));
  memref::PrefetchOp::create(
      builder, upcoming.buffer,
      builder.mul(offset, getTermElements(upcoming.buffer)),
      /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true);
}

Value MicroKernel::loadColumns(Value term) {
  Value columns = load(
      product.columns.buffer,
      builder.add(columnOffset, builder.mul(term, product.columns.termStride)),
      type.getNumElements());
  if (!tiling.dot && columns.getType() != type)
    columns = arith::ExtFOp::create(builder, type, columns);
  return columns;
}

/// Passes each term's columns to `use`, and returns their multipliers or null.
Value MicroKernel::forEachTerm(Value first, int64_t count,
                               function_ref<void(Value)> use) {
  if (product.columns.computed)
    return product.columns.computed->emit(first, column, use);
  // LLVM moves no load across a prefetch. With one between two terms, it may
  // load all factors ahead of the products, and spill them.
  if (product.upcoming)
    for (int64_t index : llvm::seq(count))
      prefetchColumns(builder.add(first, index));
  for (int64_t index : llvm::seq(count))
    use(loadColumns(builder.add(first, index)));
  if (!tiling.multipliers)
    return {};
  Value offset =
      builder.add(columnOffset, builder.mul(first, product.columns.termStride));
  return load(product.columns.buffer,
              builder.add(offset, tiling.multipliers->distance),
              type.getNumElements());
}

/// `distance` is the term's in a row.
Carried MicroKernel::addTerm(Value columns, Value distance, ValueRange sums) {
  Carried next;
  for (int64_t row : llvm::seq(rows)) {
    Value offset = builder.add(rowOffsets[row], distance);
    if (tiling.dot) {
      auto add =
          tiling.multipliers ? &DotProduct::addToHalves : &DotProduct::add;
      next.push_back((*tiling.dot.*add)(
          builder, sums[row], load(product.rows.buffer, offset, 1), columns));
      continue;
    }
    Value factor = memref::LoadOp::create(builder, product.rows.buffer, offset);
    next.push_back(LLVM::FMulAddOp::create(
        builder, vector::BroadcastOp::create(builder, type, factor), columns,
        sums[row]));
  }
  return next;
}

/// Adds `count` evenly spaced terms, a multiple of `granule`.
Carried MicroKernel::addTerms(Value first, Value distance, Value count,
                              int64_t granule, ValueRange sums) {
  constexpr int64_t kMaxWhollyUnrolled = 5;
  int64_t unrolled = std::gcd(granule, kUnrolledTerms);
  if (std::optional<int64_t> known = getConstantIntValue(count);
      known > 0 && known <= kMaxWhollyUnrolled)
    unrolled = *known;
  if (tiling.multipliers)
    unrolled = tiling.multipliers->terms;
  if (product.columns.computed)
    unrolled = product.columns.computed->terms;
  return builder.emitFor(
      builder.constant(0), count, unrolled, sums,
      [&](Value start, ValueRange before) {
        Carried after = before;
        if (tiling.multipliers)
          after.assign(rows, accumulator.splatIdentity(type.getElementType(),
                                                       type.getNumElements()));
        int64_t index = 0;
        Value multipliers = forEachTerm(
            builder.add(first, start), unrolled, [&](Value columns) {
              Value term = builder.add(start, index++);
              after = addTerm(
                  columns,
                  builder.add(distance,
                              builder.mul(term, product.rows.terms.stride)),
                  after);
            });
        if (multipliers)
          for (auto [sum, halves] : llvm::zip_equal(before, after))
            halves = tiling.dot->addHalves(builder, sum, halves, multipliers);
        return after;
      });
}

/// Stores what `add` makes of sums that start at 0.
void MicroKernel::emitRun(Value isFirst, function_ref<Carried(Carried)> add) {
  int64_t lanes = type.getNumElements();
  Carried sums = add(
      Carried(rows, accumulator.splatIdentity(type.getElementType(), lanes)));
  isFirst = builder.createOrFold<arith::AndIOp>(isFirst, product.isFirst);
  Type sumType = tiling.sumType;
  auto storeSums = [&](bool adds) {
    for (int64_t row : llvm::seq(rows)) {
      BoxSide side{lanes, builder.add(sumOffset, row * tiling.sumPitch), lanes};
      Value total = accumulator.convert(sums[row], sumType);
      if (adds)
        total = accumulator.combine(
            loadBox(builder, product.sums, side, sumType), total);
      storeBox(builder, total, product.sums, side);
    }
  };
  builder.emitIfElse(
      isFirst, [&] { storeSums(/*adds=*/false); },
      [&] { storeSums(/*adds=*/true); });
}

/// `count` is at most `most`.
void MicroKernel::emitEvenRuns(Value first, Value distance, Value count,
                               int64_t granule, int64_t most) {
  const Spacing &terms = product.rows.terms;
  Value zero = builder.constant(0);
  auto emitFrom = [&](Value begin, Value length) {
    Value term = builder.add(first, begin);
    emitRun(builder.isEqual(term, zero), [&](const Carried &sums) {
      return addTerms(term,
                      builder.add(distance, builder.mul(begin, terms.stride)),
                      length, granule, sums);
    });
    return Carried();
  };
  int64_t run = getRunTerms(terms);
  if (most <= run)
    emitFrom(zero, count);
  else
    builder.emitFor(zero, count, run, {}, [&](Value begin, ValueRange) {
      return emitFrom(
          begin, builder.min(builder.sub(count, begin), builder.constant(run)));
    });
}

/// Where terms are windows, each row of a window is an evenly spaced *segment*.
void MicroKernel::emit() {
  const Spacing &terms = product.rows.terms;
  Value zero = builder.constant(0);
  if (terms.isEven())
    return emitEvenRuns(zero, zero, product.numTerms, tiling.termGranule,
                        tiling.maxTerms);
  int64_t length = terms.outer.front().first;
  Value size = builder.constant(length);
  Value segments = builder.createOrFold<arith::DivUIOp>(product.numTerms, size);
  auto locate = [&](Value segment) {
    return locateOuter(builder, ArrayRef(terms.outer).drop_front(),
                       terms.outer.front().second, segment);
  };
  int64_t together = std::max<int64_t>(getRunTerms(terms) / length, 1);
  builder.emitFor(zero, segments, together, {}, [&](Value first, ValueRange) {
    if (together == 1)
      emitEvenRuns(builder.mul(first, length), locate(first), size, length,
                   length);
    else
      emitRun(builder.isEqual(first, zero), [&](const Carried &init) {
        return builder.emitFor(
            first, builder.min(builder.add(first, together), segments), 1, init,
            [&](Value segment, ValueRange sums) {
              return addTerms(builder.mul(segment, length), locate(segment),
                              size, length, sums);
            });
      });
    return Carried();
  });
}

void cpu::emitMatrixProduct(IndexBuilder &builder, const RegisterTiling &tiling,
                            const MatrixProduct &product) {
  auto cover = [&](Value count, ArrayRef<int64_t> counts, int64_t granule,
                   int64_t width, bool balances, StepBody body) {
    if (std::optional<int64_t> known = getConstantIntValue(count))
      emitKnownSteps(builder, count, *known, width, balances, body);
    else if (!counts.empty())
      emitKnownSteps(builder, count, counts, width, balances, body);
    else
      emitSteps(builder, count, granule, width, body);
  };
  // A step of columns must stay within its panel.
  cover(product.numColumns, tiling.columnCounts, tiling.columnGranule,
        tiling.columns, /*balances=*/false, [&](Value column, int64_t columns) {
          cover(product.numRows, tiling.rowCounts, tiling.rowGranule,
                tiling.rows, /*balances=*/true, [&](Value row, int64_t rows) {
                  MicroKernel(builder, tiling, product, row, rows, column,
                              columns)
                      .emit();
                });
        });
}
