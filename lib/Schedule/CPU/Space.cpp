#include "Space.h"

#include "../KnobSpace.h"
#include "../Misfit.h"
#include "CostModel.h"

#include "tileweld/Analysis/RowPasses.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

namespace {

class Space final : public KnobSpace<Choices> {
public:
  Space(LoopNest loopNest, TargetDescription description, MLIRContext *context)
      : nest(std::move(loopNest)), target(std::move(description)),
        profile(nest, target), context(context) {
    defaults = findLegalDefaults();
    if (profile.contraction)
      declarePackedKnobs();
    else
      declareKnobs();
  }

  llvm::Error verify(ScheduleAttr schedule) const override {
    if (schedule.getThreads())
      return misfit("it has `threads`, so it is for a GPU");
    return Tiling::verify(nest, schedule);
  }
  double estimateSeconds(ScheduleAttr schedule) const override {
    return cpu::estimateSeconds(profile, Tiling(nest, schedule));
  }
  std::vector<float> getFeatures(ScheduleAttr schedule) const override {
    return cpu::getFeatures(profile, Tiling(nest, schedule));
  }
  StringRef getShapeName() const override {
    return profile.contraction ? "contraction" : getName(nest.getShape());
  }
  std::string describeLoops() const override { return nest.describeLoops(); }
  int64_t getBytesMoved() const override {
    return profile.bytesRead + profile.bytesWritten;
  }

private:
  ScheduleAttr buildIfLegal(const Choices &choices) const override {
    ScheduleAttr schedule = buildSchedule(profile, choices, context);
    return llvm::errorToBool(verify(schedule)) ? nullptr : schedule;
  }

  Choices legalizePacked(const Choices &wanted) const {
    Choices choices = wanted;
    choices.directRows = choices.directColumns = 0;
    while (!buildIfLegal(choices) && choices.depth > 1) {
      choices.depth /= 2;
      choices.span /= 2;
    }
    for (auto field : {&Choices::directRows, &Choices::directColumns})
      if (isLegalWith(choices, field, wanted.*field))
        choices.*field = wanted.*field;
    return choices;
  }

  bool isLegalWith(Choices choices, int64_t Choices::*field,
                   int64_t value) const {
    choices.*field = value;
    return static_cast<bool>(buildIfLegal(choices));
  }

  Choices findLegalDefaults() const {
    Choices choices = getDefaultChoices(profile);
    if (profile.contraction)
      return legalizePacked(choices);
    if (!buildIfLegal(choices))
      choices.keep = 0;
    if (!buildIfLegal(choices))
      choices.rows = 1;
    return choices;
  }

  /// Bypassing a cache that holds everything can time well on its own, but
  /// leaves whatever runs next to fetch the results from memory.
  bool mayStream() const {
    return !profile.isStatic || profile.footprint > target.lastLevelBytes / 2;
  }

  void declarePackedKnobs() {
    int64_t native =
        target.vectorBytes /
        getElementBytes(profile.contraction->sum->getResult().getType());
    int64_t threads = target.threads;
    declare("lanes", &Choices::lanes,
            {native, 2 * native, 3 * native, 4 * native});
    declare("rows", &Choices::rows, {4, 5, 7, 8, 12, 14});
    declare("depth", &Choices::depth, {64, 128, 256, 512, 768, 1280, 2560});
    declare("span", &Choices::span, {64, 128, 192, 256, 512, 1024});
    declare("chunk", &Choices::chunk, {12, 24, 48, 96, 192});
    declare("tasks", &Choices::tasks, {1, threads, 2 * threads});
    if (profile.isStatic && profile.numParallel < 16 * profile.numReduced)
      declare("split", &Choices::split, {1, threads});
    if (isLegalWith(defaults, &Choices::directRows, 1))
      declare("direct_rows", &Choices::directRows, {0, 1});
    if (isLegalWith(defaults, &Choices::directColumns, 1))
      declare("direct_columns", &Choices::directColumns, {0, 1});
    if (mayStream())
      declare("stream", &Choices::stream, {0, 1});
    if (profile.contraction->columns.load)
      declare("prefetch", &Choices::prefetch, {0, 1});
  }

  /// With the above, the one place that says what can be tuned.
  void declareKnobs() {
    int64_t native = profile.registerLanes;
    int64_t threads = target.threads;
    bool canSplit =
        nest.getShape() == LoopShape::Reduce && !profile.reduced.empty();
    declare("lanes", &Choices::lanes,
            {native / 2, native, 2 * native, 4 * native, 8 * native});
    if (profile.transposes)
      declare("rows", &Choices::rows, {1, 4, 8, 16, 32});
    else if (!profile.rowLoops.empty())
      declare("rows", &Choices::rows, {1, 2, 4, 8});
    declare("tasks", &Choices::tasks,
            {1, threads, 2 * threads, 4 * threads, 8 * threads, 32 * threads});
    if (canSplit &&
        (profile.reducesColumns || profile.numParallel < 64 * threads))
      declare("split", &Choices::split, {1, threads, 2 * threads, 8 * threads});
    if (canSplit && profile.reducesColumns)
      declare("block", &Choices::block, {0, 4, 8, 16, 32, 128});
    if (!profile.parallel.empty() && (profile.transposes || profile.contracts))
      declare("span", &Choices::span, {0, 32, 64, 128, 256});
    if (getReusedBytesPerElement(nest) > 0)
      declare("keep", &Choices::keep, {0, 1});
    if (mayStream() &&
        llvm::any_of(nest.getOutputs(), [&](const Indexed &output) {
          return nest.spansAllLoops(output.loops);
        }))
      declare("stream", &Choices::stream, {0, 1});
    declare("prefetch", &Choices::prefetch,
            {0, 256, 512, 1024, 2048, 4096, 8192});
  }

  LoopNest nest;
  TargetDescription target;
  NestProfile profile;
  MLIRContext *context;
};

} // namespace

std::unique_ptr<ScheduleSpace> cpu::createSpace(LoopNest nest,
                                                const TargetDescription &target,
                                                MLIRContext *context) {
  return std::make_unique<Space>(std::move(nest), target, context);
}
