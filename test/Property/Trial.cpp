#include "Trial.h"

#include "Random.h"

#include "tileweld/Driver/Check.h"
#include "tileweld/Driver/Compile.h"
#include "tileweld/Schedule/ScheduleSpace.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"

#include <cstring>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;

namespace tileweld {
namespace {

constexpr unsigned kTimeoutSeconds = 300;
constexpr int kScheduleDraws = 200;

ScheduleAttr drawSchedule(const ScheduleSpace &space, Random &random) {
  for (int draw = 0; draw < kScheduleDraws; ++draw) {
    SchedulePoint point;
    for (const Knob &knob : space.getKnobs())
      point.push_back(random.below(knob.values.size()));
    if (ScheduleAttr schedule = space.getSchedule(point))
      return schedule;
  }
  return space.getSchedule(space.getDefaultPoint());
}

LogicalResult attachSchedules(const Trial &trial, raw_ostream &report) {
  if (trial.scheduleSeed == 0)
    return success();
  TargetDescription target =
      llvm::cantFail(TargetDescription::lookup(trial.target, trial.threads));
  report << "--schedule '";
  for (FusionOp fusion : getFusions(*trial.module)) {
    auto space = ScheduleSpace::create(fusion, target);
    if (failed(space))
      return failure();
    // A fusion's schedule then outlives the removal of the ones before it.
    Random random(trial.scheduleSeed);
    fusion.setScheduleAttr(drawSchedule(**space, random));
    report << Attribute(fusion.getScheduleAttr()) << ' ';
  }
  report << "'";
  return success();
}

LogicalResult buildAndCheck(const Trial &trial, raw_ostream &report) {
  ModuleOp module = *trial.module;
  ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic &error) {
    report << '\n' << error;
  });
  report << "--check --verify-each --no-db --target " << trial.target
         << " --threads " << trial.threads << ' ';
  if (!trial.dims.empty()) {
    report << "--dims ";
    llvm::interleave(trial.dims, report, ",");
    report << ' ';
  }
  if (failed(verify(module)))
    return failure();

  CompileOptions options{
      .target = trial.target, .threads = trial.threads, .verifyEach = true};
  FailureOr<ReferenceCase> reference =
      makeReferenceCase(module, {.dims = trial.dims});
  if (failed(reference) || failed(prepareKernel(module, options)) ||
      failed(attachSchedules(trial, report)))
    return failure();
  FailureOr<Artifacts> artifacts = buildKernel(module, options);
  if (failed(artifacts))
    return failure();
  if (llvm::Error error =
          checkLibrary(*artifacts, *reference, trial.dims).takeError())
    return module.emitError(llvm::toString(std::move(error)));
  return success();
}

} // namespace

Outcome runTrial(const Trial &trial) {
  std::array<int, 2> ends{};
  pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0)
    llvm::report_fatal_error("cannot start a process");
  if (child == 0) {
    alarm(kTimeoutSeconds);
    dup2(ends[1], STDERR_FILENO);
    _exit(failed(buildAndCheck(trial, llvm::errs())));
  }
  close(ends[1]);
  SmallString<256> report;
  llvm::cantFail(llvm::sys::fs::readNativeFileToEOF(ends[0], report));
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    report.append({"\nthe compiler ended: ", strsignal(WTERMSIG(status))});
  return {status == 0, std::string(report)};
}

} // namespace tileweld
