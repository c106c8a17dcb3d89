// Turns knob values into a size for each loop.

#include "PackedSchedule.h"
#include "ScheduleBuilder.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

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
  if (profile.contraction)
    return buildPackedSchedule(profile, choices, context);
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
  return builder.build(choices, context);
}
