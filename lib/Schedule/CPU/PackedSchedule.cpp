// Turns a contraction's knob values into sizes, and chooses their defaults.

#include "PackedSchedule.h"

#include "ScheduleBuilder.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

using llvm::divideCeilSigned;

namespace {

struct Dimensions {
  explicit Dimensions(const NestProfile &profile)
      : batch(count(profile, profile.contraction->batch)),
        rows(count(profile, profile.contraction->rows.loops)),
        columns(count(profile, profile.contraction->columns.loops)),
        terms(profile.numReduced),
        elementBytes(
            getElementBytes(profile.contraction->sum->getResult().getType())) {}

  static int64_t count(const NestProfile &profile, ArrayRef<unsigned> loops) {
    return profile.nest.getIterations(loops).estimate();
  }

  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t terms;
  int64_t elementBytes;
};

struct TileSize {
  int64_t rows;
  int64_t columns;
};

} // namespace

/// The most rows of `columns` sums that leave registers for the factors.
static int64_t getMaxRegisterRows(const NestProfile &profile, int64_t columns) {
  int64_t registers = divideCeilSigned(
      columns * Dimensions(profile).elementBytes, profile.target.vectorBytes);
  int64_t spare = profile.target.hasFma ? 1 : 2;
  return std::max<int64_t>(
      (profile.target.vectorRegisters - registers - spare) / registers, 1);
}

/// Of the tiles up to `largest`, the one that lets `workers` finish soonest.
static TileSize shareOut(const Dimensions &size, TileSize largest,
                         int64_t workers, int64_t columnUnit) {
  // What it costs to fetch a tile's columns, in rows, and the reverse.
  constexpr double kColumnOverhead = 24, kRowOverhead = 12;
  constexpr int64_t kMaxTries = 64;
  TileSize best = largest;
  double bestTime = std::numeric_limits<double>::infinity();
  for (int64_t moreRows : llvm::seq(std::min(workers, kMaxTries))) {
    for (int64_t moreColumns : llvm::seq(std::min(workers, kMaxTries))) {
      int64_t rows = divideCeilSigned(
          size.rows, divideCeilSigned(size.rows, largest.rows) + moreRows);
      auto columns = static_cast<int64_t>(llvm::alignTo(
          divideCeilSigned(size.columns,
                           divideCeilSigned(size.columns, largest.columns) +
                               moreColumns),
          columnUnit));
      int64_t tasks = size.batch * divideCeilSigned(size.rows, rows) *
                      divideCeilSigned(size.columns, columns);
      double time = divideCeilSigned(tasks, workers) *
                    (rows + kColumnOverhead) * (columns + kRowOverhead);
      if (time < bestTime) {
        bestTime = time;
        best = {rows, columns};
      }
    }
  }
  return best;
}

static void chooseEpilogueStep(const NestProfile &profile,
                               ScheduleBuilder &builder) {
  const Contraction &contraction = *profile.contraction;
  unsigned contiguous = profile.nest.getOutputs().front().loops.back();
  int64_t native = profile.registerLanes;
  if (contiguous != contraction.rows.loops.back())
    return builder.fillStep(contraction.columns.loops, 4 * native, native);
  // Transposes in registers, which goes best by powers of two.
  int64_t extent = profile.getExtent(contiguous);
  builder.fillStep(contiguous, extent % 8 == 4 ? 4 : 8, /*granule=*/1);
  builder.fillStep(contraction.columns.loops.back(), native, /*granule=*/1);
}

ScheduleAttr cpu::buildPackedSchedule(const NestProfile &profile,
                                      const Choices &choices,
                                      MLIRContext *context) {
  constexpr int64_t kMaxSumBytes = 352 << 10;
  constexpr int64_t kSymbolicRows = 240;
  const Contraction &contraction = *profile.contraction;
  Dimensions size(profile);
  ScheduleBuilder builder(profile);
  chooseEpilogueStep(profile, builder);
  int64_t registerRows =
      std::min(choices.rows, getMaxRegisterRows(profile, choices.lanes));
  if (choices.split > 1)
    builder.cutInto(contraction.terms, choices.split);

  TileSize largest{size.rows, std::max(choices.span, choices.lanes)};
  Extent terms = profile.nest.getIterations(contraction.terms);
  // Errs on the wide side, since blocks need not be full.
  bool hasWideSums = !terms.isStatic() ||
                     2 * size.terms / choices.split >
                         kMaxNarrowRuns * std::min(choices.depth, kMaxRunTerms);
  if (!terms.isStatic() || size.terms > choices.depth * choices.split)
    largest.rows = kMaxSumBytes / (hasWideSums ? 8 : size.elementBytes) /
                   std::min(largest.columns, size.columns + choices.lanes);
  if (!profile.nest.getIterations(contraction.rows.loops).isStatic())
    largest.rows = std::min(largest.rows, kSymbolicRows);
  TileSize tile =
      shareOut(size, largest, divideCeilSigned(choices.tasks, choices.split),
               choices.lanes);
  builder.cutEvenly(contraction.rows.loops, tile.rows, registerRows);
  builder.cutEvenly(contraction.columns.loops, tile.columns, choices.lanes);
  if (choices.tasks > 1)
    builder.cutEvenly(contraction.batch, 1, 1);

  return builder.build(
      choices, context,
      ContractionAttr::get(context, registerRows, choices.lanes, choices.depth,
                           llvm::alignTo(choices.chunk, registerRows),
                           choices.directRows, choices.directColumns,
                           /*stages=*/1, /*mma=*/false));
}

/// Set if the columns already lie in memory as narrow panels of terms.
static std::optional<int64_t> getStoredPanelWidth(const NestProfile &profile) {
  const Factor &columns = profile.contraction->columns;
  int64_t width = profile.getExtent(columns.loops.back());
  if (!columns.load || columns.load->loops.back() != columns.loops.back() ||
      width % profile.registerLanes != 0 || width > 8 * profile.registerLanes ||
      columns.load->loops.end()[-2] != profile.contraction->terms.back())
    return std::nullopt;
  return width;
}

Choices cpu::getDefaultPackedChoices(const NestProfile &profile) {
  constexpr double kMinParallelProducts = 1 << 18;
  constexpr int64_t kMaxWholeDepth = 1280;
  const Contraction &contraction = *profile.contraction;
  const TargetDescription &target = profile.target;
  Dimensions size(profile);
  Choices choices;
  choices.lanes = getRegisterColumns(
      target, getStoredPanelWidth(profile).value_or(size.columns),
      size.elementBytes);
  choices.rows = 12;
  if (!profile.isStatic || profile.getElements() >= kMinParallelProducts)
    choices.tasks = target.threads;
  if (profile.isStatic && profile.numParallel < 1024 * choices.tasks &&
      size.terms >= 1024 * choices.tasks)
    choices.split = choices.tasks;

  unsigned lastColumn = contraction.columns.loops.back();
  bool isInPanels = getStoredPanelWidth(profile).has_value();
  choices.directColumns = isInPanels;
  choices.directRows =
      contraction.rows.contiguousLoop == contraction.terms.back();

  // With few rows the time goes into fetching columns, which long stretches of
  // memory favour. Otherwise whole terms spare the sums a trip to the cache.
  bool streamsColumns = size.rows <= 128 && !isInPanels &&
                        contraction.columns.contiguousLoop == lastColumn;
  if (streamsColumns)
    choices.depth = 128;
  else if (!profile.nest.getIterations(contraction.terms).isStatic())
    choices.depth = 256;
  else
    choices.depth = size.terms <= kMaxWholeDepth ? kMaxWholeDepth : 512;
  int64_t cached = std::min(target.l2Bytes, kMaxPackedBytes) * 5 / 8;
  choices.span = std::clamp<int64_t>(cached / size.elementBytes /
                                         std::min(choices.depth, size.terms) /
                                         choices.lanes * choices.lanes,
                                     choices.lanes, streamsColumns ? 256 : 512);
  // Many rows would push what is prefetched out of the cache again. The rows
  // of a chunk share the prefetching; otherwise they should stay in the first
  // level.
  choices.prefetch =
      (isInPanels || streamsColumns) &&
      size.batch * size.terms * size.columns * size.elementBytes >
          target.l2Bytes / 4;
  choices.chunk = choices.prefetch || size.terms < 256 ? 48 : 12;
  choices.stream =
      profile.isStatic && profile.bytesWritten > target.lastLevelBytes;
  return choices;
}
