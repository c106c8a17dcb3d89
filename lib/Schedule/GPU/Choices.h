// The GPU's knobs, and the sizes that follow from them.

#ifndef TILEWELD_LIB_SCHEDULE_GPU_CHOICES_H
#define TILEWELD_LIB_SCHEDULE_GPU_CHOICES_H

#include "tileweld/Analysis/Contraction.h"
#include "tileweld/Schedule/TargetDescription.h"

namespace tileweld::cuda {

/// What one multiprocessor holds, on both chips.
constexpr int64_t kResidentThreads = 2048;
constexpr int64_t kResidentBlocks = 32;
constexpr int64_t kResidentRegisters = 64 << 10;

/// One value for each knob. Unlike a schedule, it fits any loop nest.
struct Choices {
  /// The threads of a block.
  int64_t threads = 256;
  /// The elements in one step along the innermost loop.
  int64_t lanes = 1;
  /// The steps that a thread takes through the parallel loops.
  int64_t steps = 1;
  /// The threads that share a row of a reduction, or a scatter's rows.
  int64_t team = 1;
  /// The steps that a thread takes through one part of a split reduction; 0
  /// leaves it whole.
  int64_t chunk = 0;
  /// The contiguous elements that a transpose's tile has in each order.
  int64_t side = 32;
  int64_t keep = 0;
  int64_t stage = 0;

  /// A contraction has only the rest, and is known by `blockRows`.
  int64_t blockRows = 0;
  int64_t blockColumns = 0;
  /// Those of a thread, or with tensor cores of a warp.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t stages = 0;
  /// The blocks that share the terms of one tile, at most.
  int64_t parts = 0;
};

/// The values that are worth trying for one contraction.
struct ContractionKnobs {
  llvm::SmallVector<int64_t> blockRows, blockColumns, shares, depths, stages,
      parts;
};

/// What the knobs, the default and the model need to know of a nest.
struct NestProfile {
  NestProfile(const LoopNest &nest, const TargetDescription &target);

  const LoopNest &nest;
  const TargetDescription &target;
  LoopList all;
  LoopList parallel;
  LoopList reduced;
  /// A full-size tensor that is contiguous along another loop than the
  /// innermost, or null.
  const Indexed *transposed = nullptr;
  /// Whether it is a reduction or a row program.
  bool hasRows;
  /// Whether it reduces across the contiguous direction, not along it.
  bool reducesColumns;
  int64_t numParallel;
  int64_t numReduced;
  int64_t bytesRead;
  int64_t bytesWritten;
  /// The largest element of a full-size tensor in memory.
  int64_t elementBytes = 1;
  /// The values that a kept row holds in registers for each element.
  int64_t keptValues = 0;
  /// `getOpCost`, summed for each element of the nest.
  double costPerElement;
  std::optional<Contraction> contraction;
  /// Whether tensor cores can multiply the contraction's factors.
  bool hasTensorCores = false;

  double getElements() const {
    return static_cast<double>(numParallel) * static_cast<double>(numReduced);
  }
  int64_t getExtent(unsigned loop) const {
    return nest.getLoops()[loop].extent.estimate();
  }
  bool isStatic(llvm::ArrayRef<unsigned> loops) const {
    return nest.getIterations(loops).isStatic();
  }
};

/// The vector size of the innermost loop that `choices` lead to.
int64_t getWidth(const NestProfile &profile, const Choices &choices);

/// The schedule that `choices` stand for, which may be illegal.
ScheduleAttr buildSchedule(const NestProfile &profile, const Choices &choices,
                           mlir::MLIRContext *context);

/// The choices to make without measuring.
Choices getDefaultChoices(const NestProfile &profile);

/// `Tiling::verify`, and that the target grants the shared memory.
llvm::Error verifyForTarget(const NestProfile &profile, ScheduleAttr schedule);

/// For a profile with a `contraction`, to run it as matrix products.
ContractionKnobs getContractionKnobs(const NestProfile &profile);
ScheduleAttr buildContractionSchedule(const NestProfile &profile,
                                      const Choices &choices,
                                      mlir::MLIRContext *context);
/// Nothing if no choices are legal.
std::optional<Choices> chooseForContraction(const NestProfile &profile,
                                            mlir::MLIRContext *context);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_SCHEDULE_GPU_CHOICES_H
