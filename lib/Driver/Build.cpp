// The stages between a loaded kernel and its artifacts.

#include "Launches.h"

#include "tileweld/Dialect/TW/Kernel.h"
#include "tileweld/Driver/Compile.h"
#include "tileweld/Driver/Pipelines.h"
#include "tileweld/Schedule/TargetDescription.h"
#include "tileweld/Target/Library.h"

using namespace mlir;

namespace tileweld {
namespace {

LogicalResult
runPipeline(ModuleOp module, const CompileOptions &options,
            function_ref<void(OpPassManager &, const CompileOptions &)> build) {
  PassManager passes(module.getContext());
  passes.enableVerifier(options.verifyEach);
  build(passes, options);
  return passes.run(module);
}

ElementType getHostType(Type type) {
  if (isa<FloatType>(type))
    return type.isF16()    ? ElementType::F16
           : type.isBF16() ? ElementType::BF16
           : type.isF32()  ? ElementType::F32
                           : ElementType::F64;
  if (type.isInteger(1))
    return ElementType::Bool;
  ElementType narrowest =
      type.isUnsignedInteger() ? ElementType::U8 : ElementType::I8;
  return static_cast<ElementType>(static_cast<unsigned>(narrowest) +
                                  llvm::Log2_64(getElementBytes(type)));
}

Argument describeArgument(Type type, DictionaryAttr attributes,
                          ArgumentRole role, const Twine &defaultName) {
  Argument argument;
  auto name = attributes ? attributes.getAs<StringAttr>(kNameAttr) : nullptr;
  argument.name = name ? name.str() : defaultName.str();
  argument.role = role;
  argument.type = getHostType(cast<ShapedType>(type).getElementType());
  for (const Extent &extent : getShape(type))
    argument.shape.push_back(toSizeExpr(extent.toExpr(type.getContext())));
  argument.isComplex = attributes && attributes.contains(kComplexAttr);
  return argument;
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
    llvm::raw_string_ostream text(manifest.schedules.emplace_back());
    text << Attribute(fusion.getScheduleAttr());
  }
}

FailureOr<Artifacts> buildForGPU(ModuleOp module, Manifest manifest,
                                 const CompileOptions &options) {
  Location location = getKernel(module).getLoc();
  if (options.emulate) {
    auto host = TargetDescription::lookup("native");
    if (!host)
      return emitError(location, llvm::toString(host.takeError()));
    manifest.features = host->features;
  }
  std::vector<GPULaunch> launches = describeLaunches(getKernel(module));
  if (failed(runPipeline(module, options, buildEmissionPipeline)))
    return failure();
  llvm::Expected<Artifacts> artifacts =
      buildGPULibrary(module, std::move(manifest), launches);
  if (!artifacts)
    return emitError(location, llvm::toString(artifacts.takeError()));
  return std::move(*artifacts);
}

} // namespace

LogicalResult prepareKernel(ModuleOp module, const CompileOptions &options) {
  if (getFusions(module).empty())
    return runPipeline(module, options, buildFusionPipeline);
  auto isUnwritten = [&](OpOperand &use) {
    return isa<func::ReturnOp>(use.getOwner()) &&
           (isFakeResult(getKernel(module), use.getOperandNumber()) ||
            getNumElements(use.get()) == Extent(0));
  };
  // `tw-fuse` leaves a constant for each result that is fake or empty.
  for (Operation &op : getKernel(module).front().without_terminator())
    if (!isa<FusionOp>(op) &&
        !(isa<ConstantOp>(op) && llvm::all_of(op.getUses(), isUnwritten)))
      return op.emitOpError(
          "is outside the kernel's fusions; fuse all ops or none");
  return success();
}

Manifest describeKernel(func::FuncOp kernel) {
  Manifest manifest;
  manifest.name = kernel.getSymName();
  manifest.entry = getEntryName(manifest.name);
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes()))
    manifest.arguments.push_back(
        describeArgument(type, kernel.getArgAttrDict(index),
                         ArgumentRole::Input, "input" + Twine(index)));
  for (auto [index, type] : llvm::enumerate(kernel.getResultTypes())) {
    if (std::optional<unsigned> updated = getUpdatedArgument(kernel, index)) {
      manifest.arguments[*updated].role = ArgumentRole::InOut;
      continue;
    }
    ArgumentRole role = isFakeResult(kernel, index) ? ArgumentRole::Unused
                                                    : ArgumentRole::Output;
    manifest.arguments.push_back(describeArgument(
        type, kernel.getResultAttrDict(index), role, "output" + Twine(index)));
  }
  if (auto symbols = kernel->getAttrOfType<ArrayAttr>(kSymbolsAttr))
    for (StringRef name : symbols.getAsValueRange<StringAttr>())
      manifest.symbols.push_back(name.str());
  return manifest;
}

FailureOr<Artifacts> buildKernel(ModuleOp module,
                                 const CompileOptions &options) {
  Location location = getKernel(module).getLoc();
  auto target = TargetDescription::lookup(options.target, options.threads);
  if (!target)
    return emitError(location, llvm::toString(target.takeError()));
  if (failed(runPipeline(module, options, buildSchedulePipeline)))
    return failure();
  Manifest manifest = describeKernel(getKernel(module));
  describeBuild(manifest, module, *target, options);

  getKernel(module).setSymName(kKernelSymbol);
  if (failed(runPipeline(module, options, buildTaskPipeline)))
    return failure();
  func::FuncOp kernel = getKernel(module);
  bool isParallel = kernel->hasAttr(kParallelAttr);
  manifest.workspaceBytes =
      toSizeExpr(kernel->getAttrOfType<AffineMapAttr>(kWorkspaceBytesAttr)
                     .getValue()
                     .getResult(0));
  if (target->isGPU())
    return buildForGPU(module, std::move(manifest), options);

  if (failed(runPipeline(module, options, buildEmissionPipeline)))
    return failure();
  llvm::Expected<std::string> library =
      buildLibrary(module, manifest, isParallel);
  if (!library)
    return emitError(location, llvm::toString(library.takeError()));
  return Artifacts{std::move(manifest), std::move(*library)};
}

} // namespace tileweld
