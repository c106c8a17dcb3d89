// The lines between a tuner and its `tileweld-run --worker`, within one
// release.

#ifndef TILEWELD_MEASURE_WORKERPROTOCOL_H
#define TILEWELD_MEASURE_WORKERPROTOCOL_H

#include "tileweld/Measure/Failure.h"

#include <vector>

namespace tileweld {

struct WorkerRequest {
  /// What each gives as the reply's value.
  enum Action : uint8_t {
    /// Nothing. The test data are the worker's descriptor 3.
    Start,
    /// The seconds of one call of `library` on fresh buffers; 0 on a GPU.
    Run,
    /// The error of that call's results.
    Check,
    /// The seconds of one call, from about `seconds` of calling.
    Time,
    /// The same of a plain memory stream.
    Stream,
    /// As `Time`, with the seconds of each fusion.
    Profile,
    /// Nothing, but for each fusion of `library` the least seconds that this
    /// machine needs.
    Roofline,
  };

  /// Nothing for a line of another release.
  static std::optional<WorkerRequest> parse(std::string_view line);
  std::string print() const;

  Action action = Start;
  std::string library = {};
  double seconds = 0;
  /// The rest is for `Start`, and means what it does in `BenchOptions`.
  int64_t threads = 0;
  std::vector<int64_t> dims = {};
  std::vector<size_t> checked = {};
  std::vector<size_t> uncached = {};
  int64_t evictBytes = 0;
  int version = 2;
};

struct WorkerReply {
  /// Nothing for any other line, such as one that a candidate has printed.
  static std::optional<WorkerReply> parse(std::string_view line);
  std::string print() const;

  double value = 0;
  /// Not empty if there is no value.
  std::string message = {};
  /// Set if that is the library's fault.
  std::optional<FailureKind> failure = {};
  std::vector<double> fusions = {};
};

} // namespace tileweld

#endif // TILEWELD_MEASURE_WORKERPROTOCOL_H
