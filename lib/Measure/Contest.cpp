#include "Contest.h"

#include "Bench.h"

#include "tileweld/Measure/Sampling.h"
#include "tileweld/Runtime/Digest.h"
#include "tileweld/Runtime/Timing.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <random>

namespace tileweld {
namespace {

constexpr unsigned kRounds = 7;

class Contest {
public:
  Contest(BundleEntry &entry, const std::filesystem::path &bundle,
          const Announce &announce)
      : entry(entry), candidates(entry.candidates),
        folder(bundle / entry.folder), announce(announce) {}

  Status setUp(int device);
  Status admit(size_t index);
  Status run();

private:
  Status runRounds(std::vector<size_t> runners, unsigned rounds, double seconds,
                   std::vector<double> BundleCandidate::*field);

  BundleEntry &entry;
  std::vector<BundleCandidate> &candidates;
  std::filesystem::path folder;
  const Announce &announce;
  std::optional<Bench> bench;
  std::map<size_t, std::string> digests;
  std::map<size_t, KernelLibrary> admitted;
  std::mt19937 random;
};

Status Contest::setUp(int device) {
  Result<Manifest> manifest =
      Manifest::read(getManifestPath(folder / candidates[0].library));
  if (!manifest)
    return manifest.fault();
  if (entry.dims.size() != manifest->symbols.size())
    return Fault{"the bundle's `dims` do not fit the kernel"};
  for (size_t argument : entry.checked) {
    std::filesystem::path path = folder / BundleEntry::getDigestName(argument);
    std::ifstream file(path, std::ios::binary);
    if (!file || argument >= manifest->arguments.size())
      return Fault{"cannot read " + path.string()};
    digests[argument].assign(std::istreambuf_iterator<char>(file), {});
  }
  Result<std::vector<Tensor>> inputs =
      makeInputs(*manifest, entry.seed, entry.dims, entry.ranges);
  if (!inputs)
    return inputs.fault();
  setKernelThreads(entry.threads);
  BenchOptions options;
  options.dims = entry.dims;
  options.evictBytes = entry.evictBytes;
  options.device = device;
  Result<Bench> created = Bench::create(*manifest, std::move(*inputs), options);
  if (!created)
    return created.fault();
  bench = std::move(*created);
  return {};
}

Status Contest::admit(size_t index) {
  announce(index, /*isCheck=*/false);
  Result<KernelLibrary> library =
      KernelLibrary::load(folder / candidates[index].library);
  if (!library)
    return library.fault();
  if (Status reserved = bench->reserveWorkspace(*library); !reserved)
    return reserved;
  if (Result<double> ran = bench->runOnce(*library); !ran)
    return ran.fault();
  announce(index, /*isCheck=*/true);
  if (Result<double> error = bench->check(); !error)
    return error.fault();
  for (const auto &[argument, digest] : digests)
    if (Result<double> error = checkDigest(bench->getTensor(argument), digest);
        !error)
      return Fault{library->getManifest().arguments[argument].name + ": " +
                   error.fault().message};
  admitted[index] = std::move(*library);
  return {};
}

Status Contest::runRounds(std::vector<size_t> runners, unsigned rounds,
                          double seconds,
                          std::vector<double> BundleCandidate::*field) {
  for (unsigned round = 0; round < rounds; ++round) {
    for (size_t index : runners) {
      announce(index, /*isCheck=*/false);
      Result<double> time = bench->time(admitted.at(index), seconds);
      if (!time)
        return time.fault();
      (candidates[index].*field).push_back(*time);
    }
    std::ranges::shuffle(runners, random);
  }
  return {};
}

/// The fastest meets the default again on fresh samples, beside a second run of
/// the default that shows the noise.
Status Contest::run() {
  std::vector<size_t> runners;
  for (const auto &[index, library] : admitted)
    runners.push_back(index);
  if (Status ran = runRounds(runners, kRounds, kRaceSampleSeconds,
                             &BundleCandidate::samples);
      !ran)
    return ran;
  size_t fastest = std::ranges::min(runners, {}, [&](size_t index) {
    return getQuantile(candidates[index].samples, 0.25);
  });
  runners = {0};
  if (fastest != 0)
    runners.insert(runners.end(), {fastest, 0});
  if (Status ran = runRounds(runners, kMaxDuelRounds, kFinalSampleSeconds,
                             &BundleCandidate::duel);
      !ran)
    return ran;
  announce(std::nullopt, /*isCheck=*/false);
  Result<double> stream = bench->timeStream();
  if (!stream)
    return stream.fault();
  entry.streamSeconds = *stream;
  return {};
}

} // namespace

Status holdContest(BundleEntry &entry, const std::filesystem::path &bundle,
                   int device, const Announce &announce) {
  announce(std::nullopt, /*isCheck=*/false);
  Contest contest(entry, bundle, announce);
  Status status = contest.setUp(device);
  for (size_t index = 0; index < entry.candidates.size() && status; ++index)
    if (index == 0 || !entry.candidates[index].failure)
      status = contest.admit(index);
  return status ? contest.run() : status;
}

} // namespace tileweld
