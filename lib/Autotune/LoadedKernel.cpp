#include "LoadedKernel.h"

#include "Cluster.h"
#include "Ladder.h"

#include "tileweld/Dialect/TW/Kernel.h"
#include "tileweld/Driver/Diagnostics.h"

namespace tileweld {

LoadedKernel::LoadedKernel(const TuneJob &job, llvm::StringRef path)
    : job(job), path(path), context(createContext()) {
  context->getDiagEngine().registerHandler([this](
                                               mlir::Diagnostic &diagnostic) {
    bool isError = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error;
    llvm::raw_string_ostream os(isError ? errors : warnings);
    printDiagnostic(diagnostic, this->path, os);
  });
}

llvm::Error LoadedKernel::explain(llvm::Error error) {
  std::string text = std::exchange(errors, "");
  if (error)
    text += path + ": error: " + llvm::toString(std::move(error));
  return llvm::createStringError(llvm::StringRef(text).rtrim());
}

llvm::Expected<std::unique_ptr<LoadedKernel>>
LoadedKernel::load(const TuneJob &job, llvm::StringRef path) {
  std::unique_ptr<LoadedKernel> loaded(new LoadedKernel(job, path));
  const CompileOptions &options = job.evaluator.compile;
  if (llvm::Error error =
          TargetDescription::lookup(options.target, options.threads)
              .moveInto(loaded->target))
    return error;
  loaded->module = loadKernel(path, *loaded->context);
  if (!loaded->module ||
      mlir::failed(roundToTF32(loaded->getKernel(), options)) ||
      mlir::failed(shareCaches(loaded->getKernel(), options)) ||
      mlir::failed(prepareKernel(*loaded->module, options)))
    return loaded->explain();
  // The weights are made once, so only the rest is tuned.
  detachPreparation(*loaded->module);
  // Candidates must repeat their results, and run whole on drawn inputs.
  exposeSeed(loaded->getKernel());
  exposeState(loaded->getKernel());
  exposeStatus(loaded->getKernel());
  loaded->manifest = describeKernel(loaded->getKernel());
  return loaded;
}

llvm::Expected<std::vector<Rung>> LoadedKernel::listRungs() {
  auto rungs = tileweld::listRungs(job, getKernel(), manifest, target);
  if (!rungs)
    return explain(rungs.takeError());
  return rungs;
}

RecordKey LoadedKernel::getKey(mlir::func::FuncOp part,
                               const Rung &rung) const {
  return {KernelKey::get(part),    target.cpu,
          target.threads,          job.evaluator.compile.fastMath,
          job.evaluator.coldCache, rung.dims};
}

llvm::Expected<double> LoadedKernel::estimateSeconds(const Rung &rung) {
  mlir::FailureOr<double> seconds =
      tileweld::estimateSeconds(getKernel(), target, rung.dims);
  if (mlir::failed(seconds))
    return explain();
  return *seconds;
}

llvm::Expected<TuningProblem> LoadedKernel::createProblem(const Rung &rung) {
  auto problem = TuningProblem::create(getKernel(), target, job.knobs,
                                       rung.dims, rung.isCase);
  if (mlir::failed(problem))
    return explain();
  return std::move(*problem);
}

llvm::Expected<std::unique_ptr<KernelEvaluator>>
LoadedKernel::createEvaluator(const Rung &rung, Cluster *cluster) {
  EvaluatorOptions options = job.evaluator;
  options.kernelPath = path;
  options.dims = rung.dims;
  if (cluster)
    return createClusterEvaluator(*cluster, *module, std::move(options));
  auto evaluator = LocalEvaluator::create(*module, options);
  if (!evaluator)
    return explain(evaluator.takeError());
  return std::move(*evaluator);
}

} // namespace tileweld
