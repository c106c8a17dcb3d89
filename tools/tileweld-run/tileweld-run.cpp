// Runs and times a compiled kernel. Links neither MLIR nor LLVM.

#include "Options.h"
#include "Tensors.h"
#include "Worker.h"

#include "tileweld/Runtime/Timing.h"

#include <csignal>
#include <cstdio>

using namespace tileweld;

namespace {

/// A tensor that is updated in place moves twice.
double countBytesMoved(const Manifest &manifest,
                       const KernelArguments &arguments) {
  int64_t bytes = 0;
  for (size_t i = 0; i < manifest.arguments.size(); ++i)
    bytes +=
        arguments.getTensors()[i].getNumBytes() *
        (manifest.arguments[i].isRead() + manifest.arguments[i].isWritten());
  return static_cast<double>(bytes);
}

void printTiming(const KernelLibrary &library, KernelArguments &arguments,
                 int samples) {
  Timing timing = measure([&] { library.call(arguments); }, samples,
                          [&] { arguments.restoreInputs(); });
  const Manifest &manifest = library.getManifest();
  std::printf("%s: median %.3f us, fastest %.3f us, %.2f GB/s\n",
              manifest.entry.c_str(), timing.medianSeconds * 1e6,
              timing.minSeconds * 1e6,
              countBytesMoved(manifest, arguments) / timing.medianSeconds /
                  1e9);
}

Status run(const RunOptions &options) {
  Result<KernelLibrary> library = KernelLibrary::load(options.library);
  if (!library)
    return library.fault();
  Result<KernelArguments> arguments =
      loadArguments(library->getManifest(), options);
  if (!arguments)
    return arguments.fault();
  if (options.threads != 0)
    setKernelThreads(options.threads);

  Status status = library->run(*arguments);
  if (status && !options.outputFolder.empty())
    status = saveResults(library->getManifest(), *arguments, options);
  if (status && options.samples != 0)
    printTiming(*library, *arguments, options.samples);
  return status;
}

int fail(const std::string &place, const Fault &fault) {
  std::fprintf(stderr, "%s: error: %s\n", place.c_str(), fault.message.c_str());
  return 1;
}

} // namespace

int main(int argc, char **argv) {
  // A write past the file size limit then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc == 2 && std::string_view(argv[1]) == "--worker")
    return runWorker();
  Result<RunOptions> options = parseRunOptions(argc, argv);
  if (!options)
    return fail("tileweld-run", options.fault());
  if (options->showHelp) {
    std::fputs(getRunUsage(), stdout);
    return 0;
  }
  Status status = run(*options);
  return status ? 0 : fail(options->library, status.fault());
}
