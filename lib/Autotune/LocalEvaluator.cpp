#include "tileweld/Autotune/LocalEvaluator.h"

#include "CandidateBuilder.h"
#include "TestData.h"

#include "tileweld/Dialect/TW/Model.h"
#include "tileweld/Measure/Sampling.h"
#include "tileweld/Measure/WorkerProtocol.h"
#include "tileweld/Support/HostLock.h"
#include "tileweld/Support/ProcessState.h"
#include "tileweld/Support/Subprocess.h"
#include "tileweld/Tuning/Passes.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/FormatVariadic.h"

namespace tileweld {
namespace {

/// For requests that run no candidate's code.
constexpr double kSetUpTimeoutSeconds = 600;
constexpr double kMaxShareSpentWaiting = 0.25;

class Evaluator final : public LocalEvaluator {
public:
  Evaluator(mlir::ModuleOp module, EvaluatorOptions given,
            TargetDescription description)
      : options(std::move(given)), target(std::move(description)),
        builder(module, options, target), context(module.getContext()) {}

  llvm::Error fillTestData(mlir::func::FuncOp kernel) {
    lock.beginWork();
    for (unsigned argument : llvm::seq(kernel.getNumArguments()))
      if (kernel->hasAttr(kCountAttr) && isConstantArgument(kernel, argument))
        uncachedArguments.push_back(argument);
    return data.fill(kernel, options);
  }
  llvm::Error prepare(llvm::ArrayRef<Schedules> candidates) override {
    warnIfCrowded();
    lock.beginWork();
    return builder.build(candidates);
  }
  llvm::Expected<double> sample(const Schedules &candidate,
                                double seconds) override;
  llvm::Expected<double> measureStream() override;
  llvm::Expected<Profile> profile(const Schedules &candidate,
                                  double seconds) override;
  llvm::Expected<std::vector<double>>
  measureRoofline(const Schedules &candidate) override;
  double getError(const Schedules &candidate) const override {
    return builder.builds.at(candidate).error.value_or(INFINITY);
  }
  void rest() override { lock.release(); }

private:
  llvm::Expected<WorkerReply> ask(const WorkerRequest &request,
                                  double timeoutSeconds);
  /// Checks the candidate first, if it has not run yet.
  llvm::Expected<WorkerReply> askAbout(const Schedules &candidate,
                                       WorkerRequest::Action action,
                                       double seconds);
  llvm::Error startWorker();
  void warnIfCrowded();
  llvm::Expected<WorkerReply>
  checkAndAsk(Build &build, WorkerRequest::Action action, double seconds);

  EvaluatorOptions options;
  TargetDescription target;
  HostLock lock;
  TestData data;
  CandidateBuilder builder;
  /// A model's weights, which the other fusions push out of the caches.
  std::vector<size_t> uncachedArguments;
  /// Its manifest tells a new worker the arguments.
  std::string lastLibraryPath;
  std::unique_ptr<Subprocess> worker;
  mlir::MLIRContext *context;
  bool hasWarnedOfCrowding = false;
};

} // namespace

static llvm::Error fail(FailureKind kind, const llvm::Twine &message) {
  return llvm::make_error<CandidateError>(Failure{kind, message.str()});
}

static llvm::Expected<double> getValue(llvm::Expected<WorkerReply> reply) {
  if (!reply)
    return reply.takeError();
  return reply->value;
}

static llvm::Expected<WorkerReply> readReply(const WorkerReply &reply) {
  if (reply.message.empty())
    return reply;
  return reply.failure ? fail(*reply.failure, reply.message)
                       : llvm::createStringError(reply.message);
}

llvm::Expected<WorkerReply> Evaluator::ask(const WorkerRequest &request,
                                           double timeoutSeconds) {
  worker->writeLine(request.print());
  Deadline deadline = fromNow(timeoutSeconds);
  // Whatever else is printed, as by the C library on a corrupt heap.
  std::string lastWords;
  for (std::string line; fromNow(0) < deadline || line.empty();) {
    Subprocess::Read read = worker->readLine(line, deadline);
    if (read == Subprocess::Read::Timeout)
      break;
    if (read == Subprocess::Read::End) {
      std::string ending = worker->finish();
      return fail(FailureKind::Crash, "the process " +
                                          (ending.empty() ? "exited" : ending) +
                                          lastWords);
    }
    if (std::optional<WorkerReply> reply = WorkerReply::parse(line))
      return readReply(*reply);
    if (!line.empty())
      lastWords = ", after printing: " + line.substr(0, 200);
  }
  return fail(FailureKind::RunTimeout,
              llvm::formatv("no answer after {0:f1} s", timeoutSeconds));
}

llvm::Error Evaluator::startWorker() {
  if (worker)
    return llvm::Error::success();
  if (llvm::Error error =
          Subprocess::spawn({findTool("tileweld-run"), "--worker"}, data.file)
              .moveInto(worker))
    return error;
  llvm::Expected<WorkerReply> started =
      ask({.action = WorkerRequest::Start,
           .library = lastLibraryPath,
           .threads = target.threads,
           .dims = options.dims,
           .checked = data.checkedArguments,
           .uncached = uncachedArguments,
           .evictBytes = options.coldCache ? 2 * target.lastLevelBytes : 0},
          kSetUpTimeoutSeconds);
  if (started)
    return llvm::Error::success();
  worker.reset();
  return llvm::createStringError("cannot start tileweld-run: " +
                                 llvm::toString(started.takeError()));
}

/// Racing cancels what slows all candidates alike. But a call on several
/// threads lasts until the last has had a core, so a crowded host favours
/// serial code.
void Evaluator::warnIfCrowded() {
  if (!worker || target.isGPU() || target.threads == 1 || hasWarnedOfCrowding)
    return;
  double share = getShareSpentWaiting(worker->getId());
  if (share <= kMaxShareSpentWaiting)
    return;
  hasWarnedOfCrowding = true;
  mlir::emitWarning(mlir::UnknownLoc::get(context)) << llvm::formatv(
      "the kernel's threads waited for a core {0:P0} of the time, so the "
      "winner may not suit an idle host; retune with less else running, or "
      "for fewer threads",
      share);
}

llvm::Expected<WorkerReply> Evaluator::checkAndAsk(Build &build,
                                                   WorkerRequest::Action action,
                                                   double seconds) {
  lock.beginTiming();
  lastLibraryPath = build.libraryPath;
  if (llvm::Error error = startWorker())
    return error;
  if (!build.error && !options.isUnchecked) {
    // Comparing can take far longer than running, and is not the candidate's
    // doing.
    llvm::Expected<WorkerReply> run =
        ask({WorkerRequest::Run, build.libraryPath}, options.runTimeoutSeconds);
    if (!run)
      return run;
    if (llvm::Error error =
            getValue(ask({WorkerRequest::Check}, kSetUpTimeoutSeconds))
                .moveInto(build.error))
      return error;
    if (action == WorkerRequest::Time && !options.coldCache &&
        run->value >= kVeryLongCallSeconds)
      return run;
  }
  // A sample may take two calls however long they are.
  return ask({action, build.libraryPath, seconds},
             2 * options.runTimeoutSeconds + seconds);
}

llvm::Expected<double> Evaluator::sample(const Schedules &candidate,
                                         double seconds) {
  return getValue(askAbout(candidate, WorkerRequest::Time, seconds));
}

llvm::Expected<LocalEvaluator::Profile>
Evaluator::profile(const Schedules &candidate, double seconds) {
  llvm::Expected<WorkerReply> reply =
      askAbout(candidate, WorkerRequest::Profile, seconds);
  if (!reply)
    return reply.takeError();
  return Profile{reply->value, std::move(reply->fusions)};
}

llvm::Expected<std::vector<double>>
Evaluator::measureRoofline(const Schedules &candidate) {
  llvm::Expected<WorkerReply> reply =
      askAbout(candidate, WorkerRequest::Roofline, 0);
  if (!reply)
    return reply.takeError();
  return std::move(reply->fusions);
}

llvm::Expected<WorkerReply> Evaluator::askAbout(const Schedules &candidate,
                                                WorkerRequest::Action action,
                                                double seconds) {
  if (!builder.builds.contains(candidate))
    if (llvm::Error error = prepare(candidate))
      return error;
  Build &build = builder.builds.at(candidate);
  std::optional<Failure> &failure = build.failure;
  if (!failure) {
    llvm::Expected<WorkerReply> reply = checkAndAsk(build, action, seconds);
    if (reply)
      return reply;
    // Even a candidate that only gave wrong values may have written anywhere.
    worker.reset();
    if (llvm::Error error = catchFailure(reply.takeError(), failure))
      return error;
  }
  failure->command = builder.getCommand(candidate);
  return llvm::make_error<CandidateError>(*failure);
}

llvm::Expected<double> Evaluator::measureStream() {
  lock.beginTiming();
  if (llvm::Error error = startWorker())
    return error;
  return getValue(ask({WorkerRequest::Stream}, kSetUpTimeoutSeconds));
}

llvm::Expected<std::unique_ptr<LocalEvaluator>>
LocalEvaluator::create(mlir::ModuleOp module, const EvaluatorOptions &options) {
  auto target = TargetDescription::lookup(options.compile.target,
                                          options.compile.threads);
  if (!target)
    return target.takeError();
  auto evaluator = std::make_unique<Evaluator>(module, options, *target);
  if (llvm::Error error = evaluator->fillTestData(getKernel(module)))
    return error;
  return evaluator;
}

void registerTunePass() {
  auto createEvaluator = [](mlir::ModuleOp module,
                            const TunePassOptions &pass) {
    EvaluatorOptions options;
    options.compile = {.target = pass.target, .threads = pass.threads};
    options.dims.assign(pass.dims.begin(), pass.dims.end());
    return LocalEvaluator::create(module, options);
  };
  mlir::registerPass([=] { return createTunePass(createEvaluator); });
}

} // namespace tileweld
