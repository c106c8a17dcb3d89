// One kernel's arguments and expected results, on which its builds take turns.

#ifndef TILEWELD_LIB_MEASURE_BENCH_H
#define TILEWELD_LIB_MEASURE_BENCH_H

#include "Trace.h"

#include "tileweld/Runtime/Compare.h"
#include "tileweld/Runtime/Device.h"
#include "tileweld/Runtime/Launch.h"

#include <functional>
#include <memory>
#include <vector>

namespace tileweld {

struct BenchOptions {
  /// Holds the inputs, then the low and high bounds of each of `checked`.
  int dataFile = -1;
  std::vector<int64_t> dims;
  /// Positions among the manifest's arguments.
  std::vector<size_t> checked;
  /// How much other memory to go through before each timed call.
  int64_t evictBytes = 0;
  /// The GPU, for a kernel that runs on one.
  int device = 0;
  /// The arguments to flush from the caches before each timed call.
  std::vector<size_t> uncached = {};
};

class Bench {
public:
  static Result<Bench> create(const Manifest &manifest,
                              const BenchOptions &options);
  /// With no `dataFile`: `check` then looks only at the read-only inputs.
  static Result<Bench> create(const Manifest &manifest,
                              std::vector<Tensor> inputs,
                              const BenchOptions &options);

  const Tensor &getTensor(size_t argument) const {
    return arguments.getTensors()[argument];
  }
  Status reserveWorkspace(const KernelLibrary &library) {
    return arguments.reserveWorkspace(library.getManifest());
  }
  /// With fresh copies of the in-place arguments, and poisoned outputs. Returns
  /// the seconds of the call, or 0 on a GPU, where copies would hide them.
  Result<double> runOnce(const KernelLibrary &library);
  /// The largest error in the results of `runOnce`; a fault if one is wrong.
  Result<double> check();

  /// The seconds of one call, from about `seconds` of calling.
  Result<double> time(const KernelLibrary &library, double seconds);
  /// The same of the fastest plain loop over as many bytes.
  Result<double> timeStream();
  /// Calls for about `seconds`, and at least once. Only for a CPU.
  Result<std::vector<Trace>> trace(const KernelLibrary &library,
                                   double seconds);
  std::span<const int64_t> getDims() const { return arguments.getDims(); }

private:
  struct Expectation {
    size_t argument;
    Bounds bounds;
    /// The last result that passed. Most builds give the same bits, and
    /// comparing those is many times as quick.
    Tensor passed = {};
    double error = 0;
  };

  Status allocate(std::vector<Tensor> inputs, const BenchOptions &options);
  Result<double> check(Expectation &expectation);
  double timeEach(const std::function<void()> &call, double seconds,
                  bool restoreInputs);

  Manifest manifest;
  /// Begins with the first values of the inputs, back to back.
  std::shared_ptr<const std::byte> data;
  KernelArguments arguments;
  std::vector<Expectation> expectations;
  Tensor evictor;
  std::vector<size_t> uncached;
  /// Null on a CPU.
  std::unique_ptr<DeviceArguments> onDevice;
};

} // namespace tileweld

#endif // TILEWELD_LIB_MEASURE_BENCH_H
