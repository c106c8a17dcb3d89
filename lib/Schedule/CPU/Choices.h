// The CPU's knobs, and the sizes that follow from them.

#ifndef TILEWELD_LIB_SCHEDULE_CPU_CHOICES_H
#define TILEWELD_LIB_SCHEDULE_CPU_CHOICES_H

#include "tileweld/Analysis/Contraction.h"
#include "tileweld/Schedule/TargetDescription.h"

namespace tileweld::cpu {

/// One value for each knob. Unlike a schedule, it fits any loop nest.
struct Choices {
  /// The elements in one step along the contiguous direction.
  int64_t lanes = 1;
  /// The elements in one step across it.
  int64_t rows = 1;
  /// The tasks to aim for; 1 runs on the calling thread.
  int64_t tasks = 1;
  /// The parts to cut a reduction into.
  int64_t split = 1;
  /// The tile size of the innermost loop; 0 for all of it.
  int64_t span = 0;
  int64_t block = 0;
  int64_t keep = 0;
  int64_t stream = 0;
  int64_t prefetch = 0;

  // Only for a packed contraction, in which `lanes` and `rows` are those of the
  // micro-kernel, and `span` counts a tile's columns.
  int64_t depth = 0;
  int64_t chunk = 0;
  int64_t directRows = 0;
  int64_t directColumns = 0;
};

/// What the knobs, the default and the model need to know of a nest.
struct NestProfile {
  NestProfile(const LoopNest &nest, const TargetDescription &target);

  const LoopNest &nest;
  const TargetDescription &target;
  LoopList parallel;
  LoopList reduced;
  /// The loops that `lanes` and `rows` fill, each from its end.
  LoopList laneLoops;
  LoopList rowLoops;
  /// Whether a full-size tensor is contiguous along `rowLoops`.
  bool transposes = false;
  /// Whether it reduces across the contiguous direction, not along it.
  bool reducesColumns = false;
  /// Whether it reduces a product of broadcasts, like a matrix product.
  bool contracts = false;
  /// Set if it is a contraction with enough columns to be worth packing.
  std::optional<Contraction> contraction;
  bool isStatic = true;
  /// The 32-bit elements in one register.
  int64_t registerLanes;
  int64_t numParallel;
  int64_t numReduced;
  int64_t bytesRead;
  int64_t bytesWritten;
  /// The bytes that compete for the cache: the nest's own, or for one that only
  /// writes results of the kernel, all of the kernel's arguments.
  int64_t footprint;
  /// `getOpCost`, summed for each element of the nest.
  double costPerElement;

  double getElements() const {
    return static_cast<double>(numParallel) * static_cast<double>(numReduced);
  }
  int64_t getExtent(unsigned loop) const {
    return nest.getLoops()[loop].extent.estimate();
  }
};

/// The schedule that `choices` stand for, which may be illegal.
ScheduleAttr buildSchedule(const NestProfile &profile, const Choices &choices,
                           mlir::MLIRContext *context);

/// The choices to make without measuring.
Choices getDefaultChoices(const NestProfile &profile);

} // namespace tileweld::cpu

#endif // TILEWELD_LIB_SCHEDULE_CPU_CHOICES_H
