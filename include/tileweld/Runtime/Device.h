// Runs and times a library on a GPU.

#ifndef TILEWELD_RUNTIME_DEVICE_H
#define TILEWELD_RUNTIME_DEVICE_H

#include "tileweld/Runtime/Launch.h"

#include <memory>

namespace tileweld {

/// The GPUs that the driver shows to this process, which then must not fork.
Result<int> countDevices();

/// The copies on a GPU of one `KernelArguments`. It serves the thread that made
/// it, and every library with the same arguments.
class DeviceArguments {
public:
  /// `device` is a position among those that `CUDA_VISIBLE_DEVICES` leaves.
  static Result<std::unique_ptr<DeviceArguments>>
  create(const Manifest &manifest, const KernelArguments &host, int device = 0);
  virtual ~DeviceArguments() = default;

  /// Copies the tensors of `host` over, calls the library, and copies them
  /// back.
  virtual Status run(const KernelLibrary &library, KernelArguments &host) = 0;

  /// The seconds of one call, by events around about `seconds` of calls. They
  /// are replayed from a graph, which leaves the host's overhead out, and take
  /// turns on copies of the tensors, so that these do not stay in the L2 cache.
  /// `run` must have succeeded on some library.
  virtual Result<double> time(const KernelLibrary &library, double seconds) = 0;
  /// The same of a copy that reads and writes `bytes` in all.
  virtual Result<double> timeCopy(int64_t bytes, double seconds) = 0;
};

} // namespace tileweld

#endif // TILEWELD_RUNTIME_DEVICE_H
