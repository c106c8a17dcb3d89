#include "tileweld/Tuning/CandidateEvaluator.h"

#include "tileweld/Measure/Sampling.h"
#include "tileweld/Runtime/Timing.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <cmath>

namespace tileweld {
namespace {

/// After `rounds` more rounds, those over `cut` times the leader drop out.
struct Stage {
  unsigned rounds;
  double cut;
};
constexpr std::array<Stage, 3> kStages = {{{3, 1.2}, {4, 1.06}, {4, 1}}};

/// After every so many rounds, the slower half of the finalists drops out.
constexpr unsigned kHeatRounds = 8;

/// A duel ends once the challenger has so many wins after so many rounds. The
/// longer one finds the gains that are smaller than the noise of a sample.
/// Equals pass the first with a probability of 0.004, the second with 0.018.
struct DuelLength {
  unsigned rounds;
  unsigned wins;
};
constexpr std::array<DuelLength, 2> kDuelLengths = {
    {{15, 13}, {kMaxDuelRounds, 30}}};
/// For very long calls, whose samples are steadier: 0.004 and 0.021.
constexpr std::array<DuelLength, 2> kBriefDuelLengths = {{{8, 8}, {20, 15}}};
constexpr double kMinGain = 0.02;

struct Runner {
  explicit Runner(const Schedules &schedules) : schedules(&schedules) {}

  const Schedules *schedules;
  std::vector<double> samples;
  std::optional<Failure> failure;
  bool isRunning = true;
};

} // namespace

/// The baseline comes first.
static std::vector<Runner> lineUp(const Schedules &baseline,
                                  llvm::ArrayRef<Schedules> candidates) {
  std::vector<Runner> runners(1, Runner(baseline));
  for (const Schedules &candidate : candidates)
    runners.emplace_back(candidate);
  return runners;
}

static llvm::Error prepareAll(CandidateEvaluator &evaluator,
                              const Schedules &baseline,
                              llvm::ArrayRef<Schedules> candidates) {
  std::vector<Schedules> all = {baseline};
  llvm::append_range(all, candidates);
  return evaluator.prepare(all);
}

static llvm::Error runRounds(CandidateEvaluator &evaluator,
                             llvm::MutableArrayRef<Runner> runners,
                             unsigned rounds, double seconds, Random &random) {
  auto order = llvm::to_vector(llvm::make_pointer_range(runners));
  for (unsigned round = 0; round < rounds; ++round) {
    // The baseline runs first once, so that its failure blames no candidate.
    if (round > 0 || !runners.front().samples.empty())
      std::ranges::shuffle(order, random);
    for (Runner *runner : order) {
      if (!runner->isRunning)
        continue;
      llvm::Expected<double> time =
          evaluator.sample(*runner->schedules, seconds);
      if (time) {
        runner->samples.push_back(*time);
        continue;
      }
      if (runner->schedules == runners.front().schedules)
        return time.takeError();
      if (llvm::Error error = catchFailure(time.takeError(), runner->failure))
        return error;
      runner->isRunning = false;
    }
  }
  return llvm::Error::success();
}

static bool allTake(double seconds, llvm::ArrayRef<Runner> runners) {
  return llvm::all_of(runners, [&](const Runner &runner) {
    return !runner.isRunning || runner.samples.back() >= seconds;
  });
}

/// A long call averages its own noise, so a third of the rounds ranks such, and
/// one round ranks very long ones.
static llvm::Error runRankingRounds(CandidateEvaluator &evaluator,
                                    llvm::MutableArrayRef<Runner> runners,
                                    unsigned rounds, double seconds,
                                    Random &random) {
  if (llvm::Error error = runRounds(evaluator, runners, 1, seconds, random))
    return error;
  if (allTake(kVeryLongCallSeconds, runners))
    return llvm::Error::success();
  if (allTake(kLongCallSeconds, runners))
    rounds = std::max(rounds / 3, 1U);
  return runRounds(evaluator, runners, rounds - 1, seconds, random);
}

/// Interference only adds time, so the slowest third is left out.
static double getMeanOfFastest(std::vector<double> samples) {
  llvm::sort(samples);
  samples.resize(samples.size() - samples.size() / 3);
  return llvm::sum_of(samples) / static_cast<double>(samples.size());
}

static double getScreeningRatio(const Runner &runner, const Runner &baseline) {
  if (runner.failure)
    return INFINITY;
  auto sameRounds =
      llvm::ArrayRef(baseline.samples).take_front(runner.samples.size());
  return getMeanOfFastest(runner.samples) / getMeanOfFastest(sameRounds.vec());
}

llvm::Expected<std::vector<RaceResult>>
CandidateEvaluator::race(const Schedules &baseline,
                         llvm::ArrayRef<Schedules> candidates, Random &random) {
  if (llvm::Error error = prepareAll(*this, baseline, candidates))
    return error;
  std::vector<Runner> runners = lineUp(baseline, candidates);
  auto rivals = llvm::drop_begin(runners);
  for (Stage stage : kStages) {
    if (llvm::Error error = runRankingRounds(*this, runners, stage.rounds,
                                             kRaceSampleSeconds, random))
      return error;
    double lead = 1;
    for (const Runner &rival : rivals)
      lead = std::min(lead, getScreeningRatio(rival, runners.front()));
    for (Runner &rival : rivals)
      if (getScreeningRatio(rival, runners.front()) > stage.cut * lead)
        rival.isRunning = false;
    if (std::ranges::none_of(rivals, &Runner::isRunning) ||
        allTake(kVeryLongCallSeconds, runners))
      break;
  }
  std::vector<RaceResult> results;
  for (const Runner &rival : rivals)
    results.push_back(
        {getScreeningRatio(rival, runners.front()), rival.failure});
  return results;
}

static std::vector<double> getPairedRatios(const Runner &a, const Runner &b) {
  std::vector<double> ratios;
  for (auto [x, y] : llvm::zip_equal(a.samples, b.samples))
    ratios.push_back(x / y);
  return ratios;
}

/// How much of `b`'s time `a` saves in the median round.
static double getGain(const Runner &a, const Runner &b) {
  return 1 - getQuantile(getPairedRatios(a, b), 0.5);
}

/// `duel` is the baseline, the challenger, and the baseline once more, which
/// shows how far equals come apart. Returns whether the challenger wins.
static llvm::Expected<bool> runDuel(CandidateEvaluator &evaluator,
                                    llvm::MutableArrayRef<Runner> duel,
                                    Random &random) {
  const Runner &baseline = duel[0];
  const Runner &challenger = duel[1];
  if (llvm::Error error =
          runRounds(evaluator, duel, 1, kFinalSampleSeconds, random))
    return error;
  for (DuelLength length :
       allTake(kVeryLongCallSeconds, duel) ? kBriefDuelLengths : kDuelLengths) {
    if (llvm::Error error =
            runRounds(evaluator, duel, length.rounds - baseline.samples.size(),
                      kFinalSampleSeconds, random))
      return error;
    if (challenger.failure || getGain(challenger, baseline) <= kMinGain)
      return false;
    auto wins = llvm::count_if(getPairedRatios(challenger, baseline),
                               [](double ratio) { return ratio < 1; });
    if (wins >= length.wins &&
        getGain(challenger, baseline) > std::abs(getGain(duel[2], baseline)) &&
        getQuantile(challenger.samples, 0.5) <
            getQuantile(baseline.samples, 0.5))
      return true;
  }
  return false;
}

/// The fastest of `finalists` that does not fail.
static llvm::Expected<std::optional<size_t>>
runHeat(CandidateEvaluator &evaluator, const Schedules &baseline,
        llvm::ArrayRef<Schedules> finalists, Verdict &verdict, Random &random) {
  std::vector<Runner> runners = lineUp(baseline, finalists);
  // Finalists are compared with each other here, so the baseline sits out.
  runners.front().isRunning = false;
  auto left =
      llvm::to_vector(llvm::make_pointer_range(llvm::drop_begin(runners)));
  while (left.size() > 1) {
    if (llvm::Error error = runRankingRounds(evaluator, runners, kHeatRounds,
                                             kFinalSampleSeconds, random))
      return error;
    llvm::erase_if(
        left, [](const Runner *rival) { return rival->failure.has_value(); });
    std::ranges::stable_sort(left, {}, [](const Runner *rival) {
      return getMeanOfFastest(rival->samples);
    });
    for (size_t losers = left.size() / 2; losers > 0; --losers)
      left.pop_back_val()->isRunning = false;
  }
  for (auto [failure, rival] :
       llvm::zip_equal(verdict.failures, llvm::drop_begin(runners)))
    failure = rival.failure;
  if (left.empty())
    return std::nullopt;
  return left.front() - &runners[1];
}

llvm::Expected<Verdict>
CandidateEvaluator::holdFinal(const Schedules &baseline,
                              llvm::ArrayRef<Schedules> finalists,
                              Random &random) {
  if (llvm::Error error = prepareAll(*this, baseline, finalists))
    return error;
  Verdict verdict;
  verdict.failures.resize(finalists.size());
  std::optional<size_t> pick;
  if (llvm::Error error =
          runHeat(*this, baseline, finalists, verdict, random).moveInto(pick))
    return error;

  std::vector<Runner> duel(1, Runner(baseline));
  bool hasWon = false;
  if (pick)
    duel.insert(duel.end(), {Runner(finalists[*pick]), Runner(baseline)});
  if (llvm::Error error =
          pick ? runDuel(*this, duel, random).moveInto(hasWon)
               : runRounds(*this, duel, kDuelLengths.front().rounds,
                           kFinalSampleSeconds, random))
    return error;
  verdict.baseline = verdict.best = MedianTime::fromSamples(duel[0].samples);
  if (!pick)
    return verdict;
  verdict.failures[*pick] = duel[1].failure;
  if (hasWon) {
    verdict.winner = pick;
    verdict.best = MedianTime::fromSamples(duel[1].samples);
  }
  return verdict;
}

} // namespace tileweld
