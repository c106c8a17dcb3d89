// A few trials of the default search against many random ones, on real times.

#include "Steps.h"
#include "Subject.h"

#include "tileweld/Tuning/Json.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <array>
#include <cmath>

namespace tileweld {
namespace {

using llvm::formatv;

constexpr unsigned kRounds = 31;
constexpr double kSampleSeconds = 8e-3;

enum Side : uint8_t { kDefault, kModel, kRandom, kSides };
/// The median seconds of each side.
using Times = std::vector<double>;

/// Builds what the random search asks for, which no time influences.
class BuildOnly : public CandidateEvaluator {
public:
  explicit BuildOnly(CandidateEvaluator &builder) : builder(builder) {}

  llvm::Error prepare(llvm::ArrayRef<Schedules> candidates) override {
    return builder.prepare(candidates);
  }
  llvm::Expected<double> sample(const Schedules &, double) override {
    return 1;
  }

private:
  CandidateEvaluator &builder;
};

} // namespace

static llvm::Expected<Schedules> findWinner(TuningProblem problem,
                                            CandidateEvaluator &evaluator,
                                            SearchKind kind, unsigned trials) {
  SearchOptions options;
  options.kind = kind;
  options.trials = trials;
  llvm::Expected<TuningResult> result = tune(problem, evaluator, options);
  if (!result)
    return result.takeError();
  return getSchedules(result->choices);
}

static llvm::Expected<Times> timeInTurns(CandidateEvaluator &evaluator,
                                         llvm::ArrayRef<Schedules> sides) {
  std::array<std::vector<double>, kSides> samples;
  std::array<Side, kSides> order = {kDefault, kModel, kRandom};
  Random random(kRounds);
  for (unsigned round = 0; round < kRounds; ++round) {
    std::ranges::shuffle(order, random);
    for (Side side : order)
      if (llvm::Error error = evaluator.sample(sides[side], kSampleSeconds)
                                  .moveInto(samples[side].emplace_back()))
        return error;
  }
  Times times;
  for (const std::vector<double> &own : samples)
    times.push_back(MedianTime::fromSamples(own).seconds);
  return times;
}

static llvm::Error measure(const Subject &subject, llvm::StringRef path,
                           bool buildOnly, unsigned randomTrials) {
  auto evaluator = subject.createEvaluator();
  if (!evaluator)
    return evaluator.takeError();
  if (buildOnly) {
    BuildOnly builder(**evaluator);
    return findWinner(subject.problem, builder, SearchKind::Random,
                      randomTrials)
        .takeError();
  }
  std::array<Schedules, kSides> sides = {
      getSchedules(subject.problem.defaults)};
  if (llvm::Error error = findWinner(subject.problem, **evaluator,
                                     SearchKind::Model, kDefaultTrials)
                              .moveInto(sides[kModel]))
    return error;
  if (llvm::Error error = findWinner(subject.problem, **evaluator,
                                     SearchKind::Random, randomTrials)
                              .moveInto(sides[kRandom]))
    return error;
  llvm::Expected<Times> times = timeInTurns(**evaluator, sides);
  if (!times)
    return times.takeError();
  return llvm::writeToOutput(path, [&](llvm::raw_ostream &os) {
    os << llvm::json::Value(llvm::json::Object{{"seconds", *times},
                                               {"model", sides[kModel]},
                                               {"random", sides[kRandom]}});
    return llvm::Error::success();
  });
}

/// Nothing if the file is missing or torn.
static std::optional<Times> readTimes(llvm::StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return std::nullopt;
  auto value = llvm::expectedToOptional(parseJson((*file)->getBuffer()));
  llvm::json::Path::Root root;
  Times times;
  if (!value)
    return std::nullopt;
  llvm::json::ObjectMapper fields(*value, root);
  if (!fields || !fields.map("seconds", times) || times.size() != kSides)
    return std::nullopt;
  return times;
}

llvm::Error runVersus(const MeasureOptions &options, unsigned randomTrials) {
  llvm::raw_ostream &os = llvm::outs();
  if (!options.buildOnly)
    os << "| Kernel | Default, us | `model`, us | `random`, us "
          "| `model`/`random` |\n|---|---|---|---|---|\n";
  std::array<double, kSides> logSums{};
  size_t done = 0;
  for (const std::string &kernelPath : options.kernelPaths) {
    llvm::Expected<Subject> subject = Subject::load(kernelPath, options.folder);
    if (!subject)
      return subject.takeError();
    std::string path =
        subject->getPath(formatv(".versus-{0}.json", randomTrials).str());
    if (!readTimes(path) && options.hasTime())
      if (llvm::Error error =
              measure(*subject, path, options.buildOnly, randomTrials))
        return llvm::createFileError(kernelPath, std::move(error));
    std::optional<Times> times = readTimes(path);
    if (!times || options.buildOnly)
      continue;
    ++done;
    for (auto [sum, seconds] : llvm::zip_equal(logSums, *times))
      sum += std::log(seconds);
    os << formatv("| {0} | {1:f1} | {2:f1} | {3:f1} | {4:f3} |\n",
                  llvm::sys::path::stem(kernelPath), (*times)[kDefault] * 1e6,
                  (*times)[kModel] * 1e6, (*times)[kRandom] * 1e6,
                  (*times)[kModel] / (*times)[kRandom]);
    os.flush();
  }
  auto getMean = [&](Side side) {
    return std::exp(logSums[side] / static_cast<double>(done));
  };
  if (done > 0)
    os << formatv(
        "| Geomean of {0} of {1} | {2:f1} | {3:f1} | {4:f1} | {5:f3} |\n", done,
        options.kernelPaths.size(), getMean(kDefault) * 1e6,
        getMean(kModel) * 1e6, getMean(kRandom) * 1e6,
        getMean(kModel) / getMean(kRandom));
  return llvm::Error::success();
}

} // namespace tileweld
