// The default aims at enough threads to fill the GPU, and then at enough loads
// in flight in each of them to cover the memory's latency.

#include "Choices.h"

#include "tileweld/Schedule/BlockTiling.h"

using namespace tileweld;
using namespace tileweld::cuda;

using llvm::divideCeilSigned;

/// The steps of a row that a thread takes where rows abound. Fewer would spend
/// more time in shuffles than in loads.
constexpr int64_t kRowSteps = 4;
/// The registers to spend on a kept row, and the most to tolerate.
constexpr int64_t kKeptRegisters = 32;
constexpr int64_t kMaxKeptRegisters = 64;
/// The largest block in which a thread may have 128 registers.
constexpr int64_t kMaxRowThreads = 512;

static int64_t roundUp(int64_t count) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(count, 1)));
}

static int64_t getCapacity(const NestProfile &profile) {
  return profile.target.multiprocessors * kResidentThreads;
}

static void chooseForMap(const NestProfile &profile, Choices &choices) {
  constexpr double kBytesInFlight = 32;
  int64_t width = getWidth(profile, choices);
  double stepBytes = static_cast<double>(width) *
                     static_cast<double>(profile.bytesRead) /
                     profile.getElements();
  while (choices.steps < 4 &&
         stepBytes * static_cast<double>(choices.steps) < kBytesInFlight &&
         profile.numParallel / width / choices.steps > 4 * getCapacity(profile))
    choices.steps *= 2;
}

static void chooseForTranspose(const NestProfile &profile, Choices &choices) {
  choices.side = profile.elementBytes < 4 ? 64 : 32;
  choices.steps = 2;
  choices.stage = 1;
}

/// Splits where the blocks are too few and a second launch pays for itself.
static void chooseChunk(const NestProfile &profile, Choices &choices,
                        int64_t rows, int64_t rowSteps) {
  constexpr int64_t kMinChunk = 8;
  int64_t steps = divideCeilSigned(rowSteps, choices.team);
  int64_t parts = getCapacity(profile) / choices.team / rows;
  if (profile.nest.getShape() != LoopShape::Reduce || parts < 4)
    return;
  if (!profile.isStatic(profile.reduced))
    choices.chunk = profile.isStatic(profile.parallel) ? 4 * kMinChunk : 0;
  else if (steps >= 4 * kMinChunk)
    choices.chunk = std::max(kMinChunk, divideCeilSigned(steps, parts));
}

static void chooseForRows(const NestProfile &profile, Choices &choices) {
  choices.keep = profile.keptValues > 0 && profile.isStatic(profile.reduced);
  int64_t width = getWidth(profile, choices);
  int64_t rows = profile.numParallel / (profile.reducesColumns ? width : 1);
  int64_t rowSteps = profile.numReduced / (profile.reducesColumns ? 1 : width);
  rows = std::max<int64_t>(rows, 1);

  int64_t most = choices.threads;
  if (profile.reducesColumns) {
    // A warp's loads must still fill whole lines.
    int64_t line = 128 / (width * profile.elementBytes);
    most /= std::min({roundUp(rows), roundUp(line), kWarpSize});
    most = std::min(most, roundUp(rowSteps / kRowSteps));
  } else {
    most = std::min(most, roundUp(rowSteps));
    choices.team =
        std::min(most, std::max<int64_t>(roundUp(rowSteps / kRowSteps), 8));
  }
  while (choices.team < most && rows < getCapacity(profile) / choices.team)
    choices.team *= 2;

  if (choices.keep) {
    auto getRegisters = [&] {
      return std::min(divideCeilSigned(rowSteps, choices.team),
                      kMaxKeptElements) *
             width * profile.keptValues;
    };
    while (!profile.reducesColumns && choices.team < kMaxRowThreads &&
           choices.team < rowSteps && getRegisters() > kKeptRegisters)
      choices.team *= 2;
    choices.threads = std::max(choices.threads, choices.team);
    choices.keep = getRegisters() <= kMaxKeptRegisters;
  }
  chooseChunk(profile, choices, rows, rowSteps);
}

Choices cuda::getDefaultChoices(const NestProfile &profile) {
  Choices choices;
  choices.lanes = std::min<int64_t>(kMaxAccessBytes / profile.elementBytes, 8);
  switch (profile.nest.getShape()) {
  case LoopShape::Map:
    chooseForMap(profile, choices);
    break;
  case LoopShape::Transpose:
    chooseForTranspose(profile, choices);
    break;
  case LoopShape::Reduce:
  case LoopShape::RowProgram:
    chooseForRows(profile, choices);
    break;
  case LoopShape::Scan:
    break;
  case LoopShape::Scatter:
    choices.team = kWarpSize;
    break;
  }
  return choices;
}
