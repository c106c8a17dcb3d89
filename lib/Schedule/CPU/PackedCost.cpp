// The analytic model of a packed contraction.

#include "PackedSchedule.h"

#include "tileweld/Analysis/Cost.h"

#include <cmath>

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

/// A core with two FMA units, two load ports and a latency of four.
static double getCyclesPerTerm(double rows, double registers) {
  return std::max({rows * registers / 2, (rows + registers) / 2, 4.0}) + 0.3;
}

PackedCycles::PackedCycles(const NestProfile &profile,
                           const PackedTiling &packed) {
  const Contraction &contraction = packed.contraction;
  const Tiling &tiling = packed.tiling;
  auto count = [&](ArrayRef<unsigned> loops) -> double {
    return profile.nest.getIterations(loops).estimate();
  };
  double batch = count(contraction.batch);
  double rows = count(contraction.rows.loops);
  double columns = count(contraction.columns.loops);
  double terms = count(contraction.terms);
  double bytes = getElementBytes(packed.getElementType());
  double lanes = profile.target.vectorBytes / bytes;
  double rowTiles = tiling.getNumTiles(contraction.rows.loops).estimate();
  double columnTiles = tiling.getNumTiles(contraction.columns.loops).estimate();
  double depth = packed.terms.getCapacity();
  cacheShare = (depth * packed.getPaddedColumns() + packed.getSumElements()) *
               bytes / profile.target.l2Bytes;

  // A partial step costs half of a full one, on average.
  auto countSteps = [](double elements, double width) {
    return (std::ceil(elements / width) + elements / width) / 2;
  };
  double chunk = packed.chunks.getCapacity();
  double steps = batch * rows / chunk *
                 countSteps(chunk, packed.sizes.getRows()) *
                 countSteps(columns, packed.sizes.getColumns());
  double registers = std::ceil(packed.sizes.getColumns() / lanes);
  double runs = std::ceil(terms / std::min<double>(depth, kMaxRunTerms));
  multiplying =
      steps * (terms * getCyclesPerTerm(packed.sizes.getRows(), registers) +
               runs * (20 + 1.5 * packed.sizes.getRows() * registers));
  multiplying *= 1 + 0.2 * std::max(cacheShare - 0.75, 0.0);

  // Each stretch of memory begins with a miss that nothing has predicted.
  auto getFetchCycles = [&](const Factor &factor, const Cut &own,
                            bool isDirect) {
    bool isAlongTerms = !llvm::is_contained(own.loops, factor.contiguousLoop);
    double stretch = isAlongTerms ? depth : own.getCapacity();
    return (isDirect ? 1.0 : 4.0) / lanes + 30 / stretch;
  };
  packingRows = batch * rows * terms * columnTiles *
                getFetchCycles(contraction.rows, packed.chunks,
                               packed.sizes.getDirectRows());
  packingColumns = batch * columns * terms * rowTiles *
                   getFetchCycles(contraction.columns, packed.columns,
                                  packed.sizes.getDirectColumns());
  if (packed.sizes.getDirectColumns() &&
      packed.getStride(*contraction.columns.load, packed.terms)->estimate() >
          4 * packed.sizes.getColumns())
    multiplying *= 1.3;
  if (tiling.getSchedule().getPrefetch() && packed.hasRegularColumns())
    packingColumns *= 0.7;

  double epilogue = 2;
  for (const NestOp &op : profile.nest.getOps())
    if (op.depth > 0)
      epilogue += getOpCost(op.op);
  finishing = batch * rows * columns / lanes * epilogue / 2;
}
