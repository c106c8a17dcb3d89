#include "tileweld/Measure/Run.h"

#include "Bench.h"
#include "Roofline.h"

#include "tileweld/Measure/WorkerProtocol.h"
#include "tileweld/Runtime/Timing.h"

#include <csignal>
#include <iostream>
#include <map>
#include <sys/prctl.h>
#include <sys/resource.h>

namespace tileweld {
namespace {

constexpr int kTestDataFile = 3;
constexpr size_t kMaxLoadedLibraries = 64;

WorkerReply answer(const Result<double> &result,
                   std::optional<FailureKind> failure = {}) {
  return result ? WorkerReply{*result}
                : WorkerReply{0, result.fault().message, failure};
}

class Worker {
public:
  WorkerReply handle(const WorkerRequest &request);

private:
  Result<double> start(const WorkerRequest &request);
  Result<const KernelLibrary *> load(const std::string &path);
  WorkerReply profile(const KernelLibrary &library, double seconds);
  WorkerReply findRoofline(const Manifest &manifest);

  std::optional<Bench> bench;
  std::map<std::string, KernelLibrary> libraries;
};

Result<double> Worker::start(const WorkerRequest &request) {
  Result<Manifest> manifest = Manifest::read(getManifestPath(request.library));
  if (!manifest)
    return manifest.fault();
  setKernelThreads(request.threads);
  Result<Bench> created = Bench::create(
      *manifest, {kTestDataFile, request.dims, request.checked,
                  request.evictBytes, /*device=*/0, request.uncached});
  if (!created)
    return created.fault();
  bench = std::move(*created);
  return 0;
}

Result<const KernelLibrary *> Worker::load(const std::string &path) {
  if (auto loaded = libraries.find(path); loaded != libraries.end())
    return &loaded->second;
  if (libraries.size() == kMaxLoadedLibraries)
    libraries.clear();
  Result<KernelLibrary> library = KernelLibrary::load(path);
  if (!library)
    return library.fault();
  return &(libraries[path] = std::move(*library));
}

WorkerReply Worker::profile(const KernelLibrary &library, double seconds) {
  Result<std::vector<Trace>> traces = bench->trace(library, seconds);
  if (!traces)
    return answer(traces.fault(), FailureKind::Crash);
  std::vector<double> calls;
  for (const Trace &trace : *traces)
    calls.push_back(trace.seconds);
  return {.value = getQuantile(calls, 0.5),
          .fusions =
              getMedianSeconds(*traces, library.getManifest().fusions.size())};
}

WorkerReply Worker::findRoofline(const Manifest &manifest) {
  Roofline roofline(manifest);
  WorkerReply reply;
  for (const FusionFacts &fusion : manifest.fusions) {
    Result<double> seconds = roofline.getSeconds(
        fusion.bytes.evaluate(bench->getDims()).value_or(0),
        fusion.flops.evaluate(bench->getDims()).value_or(0));
    if (!seconds)
      return answer(seconds);
    reply.fusions.push_back(*seconds);
  }
  return reply;
}

WorkerReply Worker::handle(const WorkerRequest &request) {
  if (request.action == WorkerRequest::Start)
    return answer(start(request));
  if (!bench)
    return answer(Fault{"the worker has not been started"});
  if (request.action == WorkerRequest::Stream)
    return answer(bench->timeStream());
  if (request.action == WorkerRequest::Check)
    return answer(bench->check(), FailureKind::WrongResult);

  Result<const KernelLibrary *> library = load(request.library);
  if (!library)
    return answer(library.fault(), FailureKind::CompileError);
  if (Status reserved = bench->reserveWorkspace(**library); !reserved)
    return answer(reserved.fault());
  if (request.action == WorkerRequest::Profile)
    return profile(**library, request.seconds);
  if (request.action == WorkerRequest::Roofline)
    return findRoofline((*library)->getManifest());
  if (request.action == WorkerRequest::Time)
    return answer(bench->time(**library, request.seconds), FailureKind::Crash);
  return answer(bench->runOnce(**library), FailureKind::Crash);
}

} // namespace

int runWorker() {
  // A candidate that hangs must not outlive a tuner that is killed, and one
  // that crashes must not fill the disk with its memory.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  rlimit noCore{0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  // Threads that wake after a pause otherwise often land on one core.
  setenv("OMP_PROC_BIND", "true", /*replace=*/0);

  Worker worker;
  for (std::string line; std::getline(std::cin, line);) {
    std::optional<WorkerRequest> request = WorkerRequest::parse(line);
    WorkerReply reply =
        request ? worker.handle(*request)
                : answer(Fault{"it belongs to another release of Tileweld"});
    // On a line of its own, whatever a candidate may have printed.
    std::cout << "\n" << reply.print() << "\n" << std::flush;
  }
  return 0;
}

} // namespace tileweld
