#include "Bench.h"

#include "Stream.h"

#include "tileweld/Measure/Sampling.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <sys/mman.h>
#include <sys/stat.h>

namespace tileweld {
namespace {

double getSeconds() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

/// Copies the next tensor out of `rest`.
Result<Tensor> takeTensor(std::span<const std::byte> &rest,
                          const Argument &argument,
                          const std::vector<int64_t> &dims) {
  Result<std::vector<int64_t>> shape = argument.getShape(dims);
  if (!shape)
    return shape.fault();
  Result<Tensor> tensor = Tensor::allocate(argument.type, *shape);
  if (!tensor)
    return tensor;
  if (tensor->getNumBytes() > std::ssize(rest))
    return Fault{"the test data end early"};
  std::copy_n(rest.data(), tensor->getNumBytes(), tensor->data());
  rest = rest.subspan(tensor->getNumBytes());
  return tensor;
}

/// Written to, since untouched pages would all be the same page of zeros.
Result<Tensor> allocateTouched(int64_t bytes) {
  Result<Tensor> tensor = Tensor::allocate(ElementType::U8, {bytes}, 1);
  if (tensor)
    tensor->poison();
  return tensor;
}

/// As deaf to outliers as a median, but finer than the clock's tick.
double getMeanOfMiddleHalf(std::vector<double> values) {
  std::ranges::sort(values);
  auto cut = (std::ssize(values) + 1) / 4;
  return std::accumulate(values.begin() + cut, values.end() - cut, 0.0) /
         static_cast<double>(std::ssize(values) - 2 * cut);
}

} // namespace

Result<Bench> Bench::create(const Manifest &manifest,
                            const BenchOptions &options) {
  struct stat status = {};
  fstat(options.dataFile, &status);
  size_t length = status.st_size + 1;
  void *mapped =
      mmap(nullptr, length, PROT_READ, MAP_SHARED, options.dataFile, 0);
  if (mapped == MAP_FAILED)
    return Fault{"cannot read the test data"};
  Bench bench;
  bench.manifest = manifest;
  bench.data = {static_cast<std::byte *>(mapped),
                [length](std::byte *start) { munmap(start, length); }};
  std::span rest(bench.data.get(), status.st_size);

  std::vector<Tensor> inputs;
  for (const Argument &argument : manifest.arguments) {
    if (!argument.isRead())
      continue;
    Result<Tensor> input = takeTensor(rest, argument, options.dims);
    if (!input)
      return input.fault();
    inputs.push_back(std::move(*input));
  }
  for (size_t index : options.checked) {
    if (index >= manifest.arguments.size())
      return Fault{"the test data belong to another kernel"};
    Result<Tensor> low =
        takeTensor(rest, manifest.arguments[index], options.dims);
    Result<Tensor> high =
        takeTensor(rest, manifest.arguments[index], options.dims);
    if (!low || !high)
      return (low ? high : low).fault();
    bench.expectations.push_back({index, {std::move(*low), std::move(*high)}});
  }
  if (Status allocated = bench.allocate(std::move(inputs), options); !allocated)
    return allocated.fault();
  return bench;
}

Result<Bench> Bench::create(const Manifest &manifest,
                            std::vector<Tensor> inputs,
                            const BenchOptions &options) {
  auto bytes = std::make_shared<std::vector<std::byte>>();
  for (const Tensor &input : inputs)
    bytes->insert(bytes->end(), input.data(),
                  input.data() + input.getNumBytes());
  Bench bench;
  bench.manifest = manifest;
  bench.data = {bytes, bytes->data()};
  if (Status allocated = bench.allocate(std::move(inputs), options); !allocated)
    return allocated.fault();
  return bench;
}

Status Bench::allocate(std::vector<Tensor> inputs,
                       const BenchOptions &options) {
  if (manifest.isEmulated)
    return Fault{"an emulated kernel has no time"};
  Result<KernelArguments> created =
      KernelArguments::create(manifest, std::move(inputs), options.dims);
  if (!created)
    return created.fault();
  arguments = std::move(*created);
  if (manifest.runsOnGPU()) {
    auto copies = DeviceArguments::create(manifest, arguments, options.device);
    if (!copies)
      return copies.fault();
    onDevice = std::move(*copies);
    return {};
  }
  Result<Tensor> touched = allocateTouched(options.evictBytes);
  if (!touched)
    return touched.fault();
  evictor = std::move(*touched);
  std::ranges::copy_if(
      options.uncached, std::back_inserter(uncached),
      [&](size_t index) { return index < manifest.arguments.size(); });
  return {};
}

Result<double> Bench::runOnce(const KernelLibrary &library) {
  arguments.restoreInputs();
  arguments.poisonOutputs();
  double start = getSeconds();
  Status status =
      onDevice ? onDevice->run(library, arguments) : library.run(arguments);
  if (!status)
    return status.fault();
  return onDevice ? 0 : getSeconds() - start;
}

Result<double> Bench::check(Expectation &expectation) {
  const Tensor &actual = arguments.getTensors()[expectation.argument];
  Tensor &passed = expectation.passed;
  if (passed.data() &&
      std::memcmp(actual.data(), passed.data(), actual.getNumBytes()) == 0)
    return expectation.error;
  Comparison comparison = compareWithBounds(actual, expectation.bounds);
  if (!comparison.matches())
    return Fault{manifest.arguments[expectation.argument].name +
                 comparison.firstMismatch + " (" +
                 std::to_string(comparison.wrongElements) + " of " +
                 std::to_string(actual.getNumElements()) + " are wrong)"};
  if (Result<Tensor> copy = actual.clone()) {
    passed = std::move(*copy);
    expectation.error = comparison.maxError;
  }
  return comparison.maxError;
}

Result<double> Bench::check() {
  const std::byte *original = data.get();
  for (size_t index = 0; index < manifest.arguments.size(); ++index) {
    const Argument &argument = manifest.arguments[index];
    const Tensor &tensor = arguments.getTensors()[index];
    if (argument.role == ArgumentRole::Input &&
        std::memcmp(tensor.data(), original, tensor.getNumBytes()) != 0)
      return Fault{"it changed the read-only input " + argument.name};
    original += argument.isRead() ? tensor.getNumBytes() : 0;
  }
  double largest = 0;
  for (Expectation &expectation : expectations) {
    Result<double> error = check(expectation);
    if (!error)
      return error;
    largest = std::max(largest, *error);
  }
  return largest;
}

/// Times each call on its own, so that what comes between them is left out.
double Bench::timeEach(const std::function<void()> &call, double seconds,
                       bool restoreInputs) {
  auto callFor = [&](double duration) {
    std::vector<double> times;
    for (double end = getSeconds() + duration;
         times.empty() || getSeconds() < end;) {
      // Updating again and again would end in subnormals or infinities.
      if (restoreInputs)
        arguments.restoreInputs();
      for (size_t argument : uncached)
        flushFromCaches(getTensor(argument).data(),
                        getTensor(argument).getNumBytes());
      if (evictor.getNumBytes() > 0)
        runStream(evictor.data(), {.readBytes = evictor.getNumBytes()});
      double start = getSeconds();
      call();
      times.push_back(std::max(getSeconds() - start, 1e-9));
    }
    return times;
  };
  // The caches still hold what the previous candidate left.
  std::vector<double> first = callFor(seconds / 2);
  return first.front() >= kLongCallSeconds
             ? first.front()
             : getMeanOfMiddleHalf(callFor(seconds));
}

Result<double> Bench::time(const KernelLibrary &library, double seconds) {
  if (onDevice)
    return onDevice->time(library, seconds);
  return timeEach([&] { library.call(arguments); }, seconds, true);
}

Result<std::vector<Trace>> Bench::trace(const KernelLibrary &library,
                                        double seconds) {
  std::vector<Trace> traces;
  for (double end = getSeconds() + seconds;
       traces.empty() || getSeconds() < end;) {
    Result<Trace> trace = Trace::record(library, arguments);
    if (!trace)
      return trace.fault();
    traces.push_back(std::move(*trace));
  }
  return traces;
}

Result<double> Bench::timeStream() {
  StreamOptions stream;
  for (size_t index = 0; index < manifest.arguments.size(); ++index) {
    ArgumentRole role = manifest.arguments[index].role;
    int64_t bytes = arguments.getTensors()[index].getNumBytes();
    stream.readBytes += role == ArgumentRole::Input ? bytes : 0;
    stream.updatedBytes += role == ArgumentRole::InOut ? bytes : 0;
    stream.writtenBytes += role == ArgumentRole::Output ? bytes : 0;
  }
  constexpr double kSampleSeconds = 6e-3;
  if (onDevice)
    return onDevice->timeCopy(stream.readBytes + 2 * stream.updatedBytes +
                                  stream.writtenBytes,
                              kSampleSeconds);
  Result<Tensor> memory = allocateTouched(
      stream.readBytes + stream.updatedBytes + stream.writtenBytes);
  if (!memory)
    return memory.fault();
  constexpr int kRounds = 3;
  double best = INFINITY;
  for (int round = 0; round < kRounds; ++round)
    for (StreamKind kind :
         {StreamKind::OneThread, StreamKind::Cached, StreamKind::Bypassing}) {
      stream.kind = kind;
      best = std::min(best, timeEach([&] { runStream(memory->data(), stream); },
                                     kSampleSeconds, false));
    }
  return best;
}

} // namespace tileweld
