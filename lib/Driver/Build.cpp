// The stages between a loaded kernel and its artifacts.

#include "Constants.h"
#include "Launches.h"
#include "State.h"

#include "tileweld/Dialect/TW/Loops.h"
#include "tileweld/Dialect/TW/Model.h"
#include "tileweld/Dialect/TW/ScheduleText.h"
#include "tileweld/Driver/Compile.h"
#include "tileweld/Driver/FusionFacts.h"
#include "tileweld/Driver/Pipelines.h"
#include "tileweld/Runtime/Seal.h"
#include "tileweld/Schedule/TargetDescription.h"
#include "tileweld/Target/Library.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tileweld {
namespace {

LogicalResult
runPipeline(ModuleOp module, const CompileOptions &options,
            function_ref<void(OpPassManager &, const CompileOptions &)> build) {
  PassManager passes(module.getContext());
  passes.enableVerifier(options.verifyEach);
  if (options.instrument && failed(options.instrument(passes)))
    return failure();
  if (options.timing)
    passes.enableTiming(*options.timing);
  build(passes, options);
  return passes.run(module);
}

void describeBuild(Manifest &manifest, ModuleOp module,
                   const TargetDescription &target,
                   const CompileOptions &options) {
  manifest.triple = target.triple;
  manifest.cpu = target.cpu;
  manifest.features = target.features;
  manifest.threads = target.threads;
  manifest.fastMath = options.fastMath;
  manifest.isEmulated = options.emulate;
  for (FusionOp fusion : getFusions(module)) {
    manifest.schedules.push_back(printSchedule(fusion.getScheduleAttr()));
    manifest.fusions.push_back(describeFusion(fusion));
  }
}

FailureOr<Artifacts> buildForGPU(ModuleOp module, Manifest manifest,
                                 const CompileOptions &options,
                                 const EntryOptions &entry) {
  Location location = getKernel(module).getLoc();
  if (options.emulate) {
    auto host = TargetDescription::lookup("native");
    if (!host)
      return emitError(location, llvm::toString(host.takeError()));
    manifest.features = host->features;
  }
  std::vector<GPULaunch> launches = describeLaunches(getKernel(module));
  if (!entry.akgEntry.empty() &&
      llvm::any_of(launches, [](const GPULaunch &launch) {
        return !launch.loopCounts.empty();
      }))
    return emitError(location, "AKG's convention for a GPU has no code on the "
                               "host, so the kernel can have no loop");
  if (failed(runPipeline(module, options, buildEmissionPipeline)))
    return failure();
  TimingScope timer = options.time("Code generation");
  llvm::Expected<Artifacts> artifacts =
      buildGPULibrary(module, std::move(manifest), launches, entry);
  if (!artifacts)
    return emitError(location, llvm::toString(artifacts.takeError()));
  return std::move(*artifacts);
}

/// Schedules the fusions and cuts them into tasks.
FailureOr<Manifest> lowerToTasks(ModuleOp module,
                                 const CompileOptions &options) {
  auto target = TargetDescription::lookup(options.target, options.threads);
  if (!target)
    return emitError(getKernel(module).getLoc(),
                     llvm::toString(target.takeError()));
  if (failed(runPipeline(module, options, buildSchedulePipeline)))
    return failure();
  Manifest manifest = describeKernel(getKernel(module));
  describeBuild(manifest, module, *target, options);

  getKernel(module).setSymName(kKernelSymbol);
  numberFusions(getKernel(module));
  if (failed(runPipeline(module, options, buildTaskPipeline)))
    return failure();
  manifest.workspaceBytes =
      toSizeExpr(getKernel(module)
                     ->getAttrOfType<AffineMapAttr>(kWorkspaceBytesAttr)
                     .getValue()
                     .getResult(0));
  return manifest;
}

/// `build` is `buildLibrary` or `buildObject`.
FailureOr<Artifacts> buildForCPU(ModuleOp module, Manifest manifest,
                                 const CompileOptions &options,
                                 const EntryOptions &entry,
                                 decltype(buildObject) &build) {
  Location location = getKernel(module).getLoc();
  bool isParallel = getKernel(module)->hasAttr(kParallelAttr);
  if (failed(runPipeline(module, options, buildEmissionPipeline)))
    return failure();
  TimingScope timer = options.time("Code generation");
  llvm::Expected<std::string> code = build(module, manifest, isParallel, entry);
  if (!code)
    return emitError(location, llvm::toString(code.takeError()));
  return Artifacts{std::move(manifest), std::move(*code)};
}

FailureOr<Artifacts> buildMain(ModuleOp module, Manifest manifest,
                               const CompileOptions &options,
                               EntryOptions entry) {
  entry.akgEntry = options.akgEntry;
  if (!entry.akgEntry.empty() &&
      (!manifest.symbols.empty() || entry.weights || entry.state))
    return emitError(getKernel(module).getLoc(),
                     "AKG's convention passes no extents or weights, so the "
                     "shapes must be static and no input constant or state");
  if (!entry.akgEntry.empty() && manifest.isForGPU() &&
      (manifest.drawsSeed || !manifest.checks.empty()))
    return emitError(getKernel(module).getLoc(),
                     "AKG's convention for a GPU has no code on the host, so "
                     "random ops need a seed, and nothing can be asserted");
  if (manifest.isForGPU())
    return buildForGPU(module, std::move(manifest), options, entry);
  if (manifest.fusions.size() > 1)
    entry.taskFusions = assignTasks(getKernel(module), manifest.fusions);
  return buildForCPU(module, std::move(manifest), options, entry, buildLibrary);
}

/// Gives a library for this host if it `runsNow`, else an object file to link
/// with the kernel that `main` describes.
FailureOr<Artifacts> buildPreparation(ModuleOp module, const Manifest &main,
                                      const WeightsLayout &layout,
                                      CompileOptions options, bool runsNow) {
  if (runsNow || main.isForGPU()) {
    options.target = "native";
    options.emulate = false;
  }
  FailureOr<Manifest> manifest = lowerToTasks(module, options);
  if (failed(manifest))
    return failure();
  manifest->entry = main.entry + "_prepare";
  FailureOr<Artifacts> built =
      buildForCPU(module, std::move(*manifest), options, {layout, {}, {}},
                  runsNow ? buildLibrary : buildObject);
  if (succeeded(built))
    packArguments(built->manifest, layout);
  return built;
}

FailureOr<Artifacts>
buildWithWeights(ModuleOp module, Manifest manifest, ModuleOp preparation,
                 const CompileOptions &options, ArrayRef<Tensor> constants,
                 StringRef libraryPath, EntryOptions &entry) {
  WeightsLayout layout = planWeights(getKernel(preparation));
  Location location = getKernel(preparation).getLoc();
  FailureOr<Artifacts> prepare = buildPreparation(preparation, manifest, layout,
                                                  options, !constants.empty());
  if (failed(prepare))
    return failure();

  std::shared_ptr<FileDraft> weights;
  if (constants.empty()) {
    entry.preparation = std::move(prepare->library);
    manifest.preparation = {prepare->manifest.entry,
                            prepare->manifest.arguments,
                            prepare->manifest.workspaceBytes.value};
  } else {
    TimingScope timer = options.time("Weights");
    weights = std::make_shared<FileDraft>(libraryPath.str());
    llvm::Expected<Tensor> computed =
        computeWeights(prepare->library, prepare->manifest, constants, weights);
    if (!computed)
      return emitError(location, llvm::toString(computed.takeError()));
    bindWeights(*computed, layout);
    manifest.hasWeightsFile = true;
  }

  layout.position = manifest.getNumInputs() - layout.offsets.size();
  layout.isOutput = false;
  entry.weights = layout;
  if (entry.state)
    entry.state->numInputs = layout.position;
  FailureOr<Artifacts> built =
      buildMain(module, std::move(manifest), options, entry);
  if (succeeded(built)) {
    packArguments(built->manifest, layout);
    built->weights = std::move(weights);
  }
  return built;
}

LogicalResult checkDisabled(const CompileOptions &options, Location location) {
  constexpr llvm::StringLiteral kOptimizations[] = {
      "layout",         "fold-scales",    "cse",
      "pack-constants", "fold-constants", "fuse",
      "attention",      "pad-images",     "integer-products",
      "chain",          "reuse-workspace"};
  for (const std::string &name : options.disabled)
    if (!llvm::is_contained(kOptimizations, name))
      return emitError(location)
             << "--disable: there is no optimisation '" << name
             << "'; choose from " << llvm::join(ArrayRef(kOptimizations), ", ");
  return success();
}

} // namespace

LogicalResult prepareKernel(ModuleOp module, const CompileOptions &options) {
  if (failed(checkDisabled(options, getKernel(module).getLoc())) ||
      failed(markConstants(getKernel(module), options.constants)))
    return failure();
  if (getFusions(module).empty())
    return runPipeline(module, options, buildFusionPipeline);
  auto isUnwritten = [&](OpOperand &use) {
    return isa<func::ReturnOp>(use.getOwner()) &&
           (isFakeResult(getKernel(module), use.getOperandNumber()) ||
            getNumElements(use.get()) == Extent(0));
  };
  // `tw-fuse` leaves a constant for each result that is fake or empty.
  for (Operation *op : listOps(getKernel(module)))
    if (!isa<FusionOp, RepeatOp, ContinueOp, func::ReturnOp>(op) &&
        !isKnownCount(op) &&
        !(isa<ConstantOp>(op) && llvm::all_of(op->getUses(), isUnwritten)))
      return op->emitOpError(
          "is outside the kernel's fusions; fuse all ops or none");
  return success();
}

FailureOr<Artifacts> buildKernel(ModuleOp module, const CompileOptions &options,
                                 ArrayRef<Tensor> constants,
                                 StringRef libraryPath) {
  OwningOpRef<ModuleOp> preparation = detachPreparation(module);
  if (!preparation && !constants.empty())
    return emitError(getKernel(module).getLoc(),
                     "the kernel has no constant inputs to make weights of");
  EntryOptions entry;
  entry.state = planState(getKernel(module));
  FailureOr<Manifest> manifest = lowerToTasks(module, options);
  if (failed(manifest))
    return failure();
  Location location = getKernel(module).getLoc();
  FailureOr<Artifacts> built =
      preparation ? buildWithWeights(module, std::move(*manifest), *preparation,
                                     options, constants, libraryPath, entry)
                  : buildMain(module, std::move(*manifest), options, entry);
  if (failed(built))
    return failure();
  if (entry.state)
    packState(built->manifest, *entry.state);
  if (Status sealed = seal(built->library, built->manifest); !sealed)
    return emitError(location, sealed.fault().message);
  return built;
}

} // namespace tileweld
