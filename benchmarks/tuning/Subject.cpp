#include "Subject.h"

namespace tileweld {

llvm::Expected<Subject> Subject::load(llvm::StringRef kernelPath,
                                      llvm::StringRef folder) {
  llvm::Expected<TargetDescription> target =
      TargetDescription::lookup("native");
  if (!target)
    return target.takeError();
  Subject subject;
  subject.kernelPath = kernelPath;
  subject.context = createContext();
  subject.module = loadKernel(kernelPath, *subject.context);
  if (!subject.module || mlir::failed(prepareKernel(*subject.module, {})))
    return llvm::createStringError(kernelPath + ": cannot be loaded");
  mlir::func::FuncOp kernel = getKernel(*subject.module);
  auto problem = TuningProblem::create(kernel, *target);
  if (mlir::failed(problem) || problem->families.empty())
    return llvm::createStringError(kernelPath + ": has nothing to tune");
  subject.problem = std::move(*problem);
  subject.key = {
      KernelKey::get(kernel), target->cpu, target->threads, false, false, {}};
  subject.stem = folder.str() + "/" + subject.key.kernel.hash;
  return subject;
}

llvm::Expected<std::unique_ptr<LocalEvaluator>>
Subject::createEvaluator() const {
  EvaluatorOptions options;
  options.kernelPath = kernelPath;
  options.libraryFolder = getPath(".libraries");
  return LocalEvaluator::create(*module, options);
}

} // namespace tileweld
