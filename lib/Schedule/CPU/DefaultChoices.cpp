// The rules that choose a schedule without measuring.

#include "Choices.h"
#include "PackedSchedule.h"

#include "tileweld/Analysis/RowPasses.h"

using namespace tileweld;
using namespace tileweld::cpu;

/// The work, in cycles, that pays for waking other threads.
constexpr double kMinParallelCycles = 10000;
constexpr double kBytesPerCycle = 24;
constexpr double kAdditionsPerCycle = 2.5;

static double estimateSerialCycles(const NestProfile &profile) {
  double arithmetic = profile.getElements() * profile.costPerElement /
                      static_cast<double>(profile.registerLanes) /
                      kAdditionsPerCycle;
  double memory =
      static_cast<double>(profile.bytesRead + profile.bytesWritten) /
      kBytesPerCycle;
  return arithmetic + memory;
}

static bool hasShortRows(const NestProfile &profile) {
  return !profile.reduced.empty() && !profile.reducesColumns &&
         profile.nest.getIterations(profile.reduced).isStatic() &&
         profile.numReduced <= 16 * profile.registerLanes &&
         profile.numReduced >= profile.registerLanes &&
         profile.numParallel >= 8 &&
         profile.reduced.front() > profile.parallel.back();
}

/// The columns that lie between two terms of a column reduction.
static int64_t countAdjacentColumns(const NestProfile &profile) {
  int64_t columns = 1;
  for (unsigned loop : profile.parallel)
    if (loop > profile.reduced.back())
      columns *= profile.getExtent(loop);
  return columns;
}

static void chooseStep(const NestProfile &profile, Choices &choices) {
  int64_t native = profile.registerLanes;
  bool isLong = profile.nest.getOps().size() > 64;
  bool hasManyRegisters = profile.target.vectorRegisters >= 32;
  choices.lanes = isLong ? native : 2 * native;
  // Long chains of arithmetic hide their latency behind each other.
  if (hasManyRegisters && profile.costPerElement > 12)
    choices.lanes *= 2;
  // Cheap steps are mostly loop overhead, and accumulators must overlap.
  if (profile.costPerElement <= 4 || (!profile.reduced.empty() && !isLong))
    choices.lanes = 4 * native;
  // Short rows spend their time combining lanes, which several can share,
  // unless it all goes into waiting for memory.
  if (hasShortRows(profile) && !isLong &&
      profile.footprint <= profile.target.lastLevelBytes) {
    choices.lanes = native;
    choices.rows = hasManyRegisters ? 8 : 4;
  }
  if (profile.contracts) {
    choices.lanes = profile.reducesColumns ? 2 * native : native;
    choices.rows = 4;
  }
  if (profile.transposes) {
    choices.lanes = isLong ? 4 : 8;
    choices.rows = isLong ? 4 : 16;
    // Whole cache lines on both sides, and few enough rows for the TLB.
    if (profile.reduced.empty() && profile.costPerElement <= 6 &&
        profile.getExtent(profile.laneLoops.back()) >= 64) {
      choices.lanes = 16;
      choices.span = 64;
    }
  }
}

static void chooseTasks(const NestProfile &profile, Choices &choices) {
  int64_t threads = profile.target.threads;
  double cycles = estimateSerialCycles(profile);
  if (threads == 1 || (profile.isStatic && cycles < kMinParallelCycles))
    return;
  // More tasks than threads keep the shares even, also on another machine.
  choices.tasks = profile.isStatic && cycles < 16 * kMinParallelCycles
                      ? threads
                      : 8 * threads;
  if (profile.nest.getShape() != LoopShape::Reduce || profile.reduced.empty())
    return;
  bool hasFewRows = profile.numParallel < 4 * threads;
  bool hasLongColumns = profile.reducesColumns && !profile.contracts &&
                        profile.numReduced >= 64 * threads &&
                        profile.reduced.front() < profile.parallel.front();
  if (!hasFewRows && !hasLongColumns)
    return;
  choices.split = threads;
  // An unknown number of parts divides evenly only if it is large.
  choices.tasks = profile.isStatic ? threads : 4 * threads;
}

static void chooseMemoryHints(const NestProfile &profile, Choices &choices) {
  int64_t footprint = profile.footprint;
  int64_t cache = profile.target.lastLevelBytes;
  bool walksInOrder = profile.nest.getShape() != LoopShape::Scan &&
                      profile.nest.getShape() != LoopShape::Scatter &&
                      !profile.transposes && !profile.contracts &&
                      !choices.block;
  // With symbolic extents, the kernel tests its size before it streams.
  if (!profile.isStatic)
    footprint = std::numeric_limits<int64_t>::max();
  choices.stream =
      walksInOrder && footprint > cache &&
      llvm::any_of(profile.nest.getOutputs(), [&](const Indexed &output) {
        return profile.nest.spansAllLoops(output.loops);
      });
  // A processor's own prefetcher stops at each page's end, and between passes.
  if (walksInOrder && footprint > cache / 2)
    choices.prefetch = choices.rows > 1 ? 8192 : 2048;
  // A step across short rows reads them all at once, and then the next ones.
  if (profile.transposes && footprint > 2 * profile.target.l2Bytes &&
      profile.getExtent(profile.laneLoops.back()) <= 256)
    choices.prefetch = 4096;
}

Choices cpu::getDefaultChoices(const NestProfile &profile) {
  if (profile.contraction)
    return getDefaultPackedChoices(profile);
  Choices choices;
  chooseStep(profile, choices);
  chooseTasks(profile, choices);
  if (profile.nest.getShape() == LoopShape::Reduce && profile.reducesColumns &&
      !profile.contracts && countAdjacentColumns(profile) > choices.lanes &&
      profile.numReduced > 16)
    choices.block = 16;
  choices.keep = getReusedBytesPerElement(profile.nest) > 0;
  chooseMemoryHints(profile, choices);
  return choices;
}
