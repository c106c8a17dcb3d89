#include "Space.h"

#include "../KnobSpace.h"
#include "../Misfit.h"
#include "CostModel.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cuda;

namespace {

class Space final : public KnobSpace<Choices> {
public:
  Space(LoopNest loopNest, TargetDescription description, MLIRContext *context)
      : nest(std::move(loopNest)), target(std::move(description)),
        profile(nest, target), context(context) {
    defaults = findLegalDefaults();
    declareKnobs();
  }

  llvm::Error verify(ScheduleAttr schedule) const override {
    if (!schedule.getThreads())
      return misfit("it has no `threads`, so it is for a CPU");
    return verifyForTarget(profile, schedule);
  }
  double estimateSeconds(ScheduleAttr schedule) const override {
    return cuda::estimateSeconds(profile, Tiling(nest, schedule));
  }
  std::vector<float> getFeatures(ScheduleAttr schedule) const override {
    return cuda::getFeatures(profile, Tiling(nest, schedule));
  }
  StringRef getShapeName() const override {
    return defaults.blockRows ? "contraction" : getName(nest.getShape());
  }
  std::string describeLoops() const override { return nest.describeLoops(); }
  int64_t getBytesMoved() const override {
    return profile.bytesRead + profile.bytesWritten;
  }

private:
  ScheduleAttr buildIfLegal(const Choices &choices) const override {
    ScheduleAttr schedule =
        choices.blockRows ? buildContractionSchedule(profile, choices, context)
                          : buildSchedule(profile, choices, context);
    return llvm::errorToBool(verify(schedule)) ? nullptr : schedule;
  }

  /// A block of a smaller product would be idle but for a few threads.
  bool isWorthTiling() const {
    constexpr int64_t kLeastResults = 32;
    auto count = [&](const Factor &factor) {
      return std::min(nest.getIterations(factor.loops).estimate(),
                      kLeastResults);
    };
    return profile.contraction && count(profile.contraction->rows) *
                                          count(profile.contraction->columns) >=
                                      kLeastResults;
  }

  Choices findLegalDefaults() const {
    if (isWorthTiling())
      if (std::optional<Choices> tiled = chooseForContraction(profile, context))
        return *tiled;
    Choices choices = getDefaultChoices(profile);
    if (!buildIfLegal(choices))
      choices.keep = choices.stage = 0;
    return choices;
  }

  void declareContractionKnobs() {
    ContractionKnobs values = getContractionKnobs(profile);
    std::string owner = profile.hasTensorCores ? "warp" : "thread";
    declare("block_rows", &Choices::blockRows, values.blockRows);
    declare("block_columns", &Choices::blockColumns, values.blockColumns);
    declare(owner + "_rows", &Choices::rows, values.shares);
    declare(owner + "_columns", &Choices::columns, values.shares);
    declare("depth", &Choices::depth, values.depths);
    declare("stages", &Choices::stages, values.stages);
    declare("parts", &Choices::parts, values.parts);
  }

  /// The one place that says what can be tuned for each loop shape.
  void declareKnobs() {
    if (defaults.blockRows)
      return declareContractionKnobs();
    LoopShape shape = nest.getShape();
    declare("threads", &Choices::threads, {64, 128, 256, 512, 1024});
    declare("lanes", &Choices::lanes, {1, 2, 4, 8, 16});
    if (!profile.parallel.empty())
      declare("steps", &Choices::steps, {1, 2, 4, 8});
    if (shape == LoopShape::Transpose) {
      declare("side", &Choices::side, {16, 32, 64});
      declare("stage", &Choices::stage, {0, 1});
    }
    if (profile.reduced.empty() || shape == LoopShape::Scan)
      return;
    declare("team", &Choices::team, {1, 4, 8, 16, 32, 64, 128, 256, 512, 1024});
    if (shape == LoopShape::Reduce)
      declare("chunk", &Choices::chunk, {0, 4, 8, 16, 32, 64, 256});
    if (shape == LoopShape::RowProgram)
      declare("keep", &Choices::keep, {0, 1});
  }

  LoopNest nest;
  TargetDescription target;
  NestProfile profile;
  MLIRContext *context;
};

} // namespace

std::unique_ptr<ScheduleSpace>
cuda::createSpace(LoopNest nest, const TargetDescription &target,
                  MLIRContext *context) {
  return std::make_unique<Space>(std::move(nest), target, context);
}
