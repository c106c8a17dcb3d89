#include "tileweld/Schedule/ScheduleSpace.h"

#include "CPU/Space.h"
#include "GPU/Space.h"

using namespace mlir;
using namespace tileweld;

FailureOr<std::unique_ptr<ScheduleSpace>>
ScheduleSpace::create(FusionOp fusion, const TargetDescription &target) {
  FailureOr<LoopNest> nest = LoopNest::analyze(fusion);
  if (failed(nest))
    return failure();
  if (target.isGPU())
    return cuda::createSpace(std::move(*nest), target, fusion.getContext());
  return cpu::createSpace(std::move(*nest), target, fusion.getContext());
}
