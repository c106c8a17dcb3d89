// Turns knob values into a size for each loop.

#include "Choices.h"

#include <numeric>

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

namespace {

class ScheduleBuilder {
public:
  explicit ScheduleBuilder(const NestProfile &profile)
      : tile(profile.nest.getLoops().size(), 0), vector(tile.size(), 1),
        profile(profile) {}

  void fillStep(ArrayRef<unsigned> loops, int64_t lanes, int64_t granule);
  void cutInto(ArrayRef<unsigned> loops, int64_t tiles);
  void cutBySize(ArrayRef<unsigned> loops, int64_t elements);
  void limitTile(unsigned loop, int64_t size);
  int64_t countTiles(ArrayRef<unsigned> loops) const;

  SmallVector<int64_t> tile;
  SmallVector<int64_t> vector;

private:
  bool isStatic(unsigned loop) const {
    return profile.nest.getLoops()[loop].extent.isStatic();
  }

  const NestProfile &profile;
};

} // namespace

/// Spreads about `lanes` elements over `loops`, innermost first. Short loops
/// are taken whole, and the next one is widened until `granule` divides the
/// step: rows of 3 go eight at a time, as three full registers.
void ScheduleBuilder::fillStep(ArrayRef<unsigned> loops, int64_t lanes,
                               int64_t granule) {
  constexpr int64_t kMaxPaddedStep = 128;
  int64_t covered = 1;
  for (unsigned loop : llvm::reverse(loops)) {
    int64_t width =
        llvm::bit_floor<uint64_t>(std::max<int64_t>(lanes / covered, 1));
    int64_t padded = granule / std::gcd(covered, granule);
    if (covered * padded <= std::min(kMaxPaddedStep, 4 * lanes))
      width = std::max(width, padded);
    int64_t extent = profile.getExtent(loop);
    bool isWhole = isStatic(loop) && extent <= width;
    vector[loop] = std::max(vector[loop], isWhole ? extent : width);
    if (!isWhole)
      return;
    covered *= extent;
  }
}

void ScheduleBuilder::limitTile(unsigned loop, int64_t size) {
  size = llvm::alignTo(std::max<int64_t>(size, 1), vector[loop]);
  if (!isStatic(loop) || size < profile.getExtent(loop))
    tile[loop] = tile[loop] ? std::min(tile[loop], size) : size;
}

int64_t ScheduleBuilder::countTiles(ArrayRef<unsigned> loops) const {
  int64_t count = 1;
  for (unsigned loop : loops)
    if (tile[loop])
      count *= llvm::divideCeilSigned(profile.getExtent(loop), tile[loop]);
  return count;
}

/// Cuts the outermost loops first, so that a task's memory is contiguous.
void ScheduleBuilder::cutInto(ArrayRef<unsigned> loops, int64_t tiles) {
  for (unsigned loop : loops) {
    int64_t steps =
        llvm::divideCeilSigned(profile.getExtent(loop), vector[loop]);
    limitTile(loop, llvm::divideCeilSigned(steps, tiles) * vector[loop]);
    if (steps >= tiles)
      return;
    tiles = llvm::divideCeilSigned(tiles, steps);
  }
}

/// With symbolic extents, a task's size is fixed and the count follows.
void ScheduleBuilder::cutBySize(ArrayRef<unsigned> loops, int64_t elements) {
  for (unsigned loop : llvm::reverse(loops)) {
    limitTile(loop, llvm::bit_floor<uint64_t>(elements));
    elements = std::max<int64_t>(elements / profile.getExtent(loop), 1);
  }
}

static void cutSymbolicNest(ScheduleBuilder &builder,
                            const NestProfile &profile,
                            const Choices &choices) {
  constexpr int64_t kElementsPerThread = 1 << 18;
  // Each part of a column reduction writes a whole row of partial results.
  constexpr int64_t kMinRowsPerPart = 256;
  int64_t elements = std::max<int64_t>(
      kElementsPerThread * profile.target.threads / choices.tasks, 1);
  int64_t reducedPerTask = profile.numReduced;
  if (choices.split > 1) {
    reducedPerTask = std::max(elements / profile.numParallel, kMinRowsPerPart);
    builder.cutBySize(profile.reduced, reducedPerTask);
    elements *= profile.reducesColumns ? kMinRowsPerPart : 1;
  }
  builder.cutBySize(profile.parallel,
                    std::max<int64_t>(elements / reducedPerTask, 1));
}

ScheduleAttr cpu::buildSchedule(const NestProfile &profile,
                                const Choices &choices, MLIRContext *context) {
  ScheduleBuilder builder(profile);
  builder.fillStep(profile.laneLoops, choices.lanes,
                   std::min(choices.lanes, profile.registerLanes));
  builder.fillStep(profile.rowLoops, choices.rows, /*granule=*/1);
  if (choices.span)
    builder.limitTile(profile.parallel.back(), choices.span);

  if (profile.isStatic) {
    builder.cutInto(profile.reduced, choices.split);
    builder.cutInto(profile.parallel,
                    llvm::divideCeilSigned(
                        choices.tasks, builder.countTiles(profile.reduced)));
  } else if (choices.tasks > 1) {
    cutSymbolicNest(builder, profile, choices);
  }

  int64_t block = choices.block
                      ? llvm::alignTo(choices.block,
                                      builder.vector[profile.reduced.front()])
                      : 0;
  return ScheduleAttr::get(
      context, DenseI64ArrayAttr::get(context, builder.tile),
      DenseI64ArrayAttr::get(context, builder.vector), block, choices.keep,
      choices.stream, choices.prefetch, /*threads=*/nullptr, /*stage=*/false,
      /*contraction=*/nullptr);
}
