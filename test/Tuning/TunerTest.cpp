#include "Landscape.h"

#include "tileweld/Tuning/Recall.h"

#include <gtest/gtest.h>

using namespace tileweld;

namespace {

const Schedules kBaseline = {"1"};
constexpr double kShortCallSeconds = 1e-3;

/// A candidate's text is its time, as a multiple of `seconds`.
TableEvaluator makeLiteralEvaluator(double noise, uint64_t seed = 0,
                                    double seconds = kShortCallSeconds) {
  TableEvaluator evaluator(noise, seed);
  evaluator.getTime = [=](const Schedules &text) {
    return std::stod(text[0]) * seconds;
  };
  return evaluator;
}

TEST(MedianTime, HasTheOrderStatisticsOfA95PercentInterval) {
  MedianTime time = MedianTime::fromSamples(
      {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1});
  EXPECT_EQ(time.lowSeconds, 4);
  EXPECT_EQ(time.seconds, 8);
  EXPECT_EQ(time.highSeconds, 12);
}

TEST(Race, SpendsSamplesOnTheContenders) {
  TableEvaluator evaluator = makeLiteralEvaluator(0);
  Random random(0);
  auto results =
      cantFail(evaluator.race(kBaseline, {{"2"}, {"0.9"}, {"0.8"}}, random));
  EXPECT_DOUBLE_EQ(results[0].ratio, 2);
  EXPECT_DOUBLE_EQ(results[2].ratio, 0.8);
  EXPECT_EQ(evaluator.samples[{"2"}], 3U);
  EXPECT_EQ(evaluator.samples[{"0.9"}], 7U);
  EXPECT_EQ(evaluator.samples[{"0.8"}], 11U);
}

TEST(Race, TakesFewerSamplesOfLongCalls) {
  TableEvaluator evaluator = makeLiteralEvaluator(0, 0, /*seconds=*/0.02);
  Random random(0);
  auto results = cantFail(evaluator.race(kBaseline, {{"2"}, {"0.8"}}, random));
  EXPECT_DOUBLE_EQ(results[1].ratio, 0.8);
  EXPECT_EQ(evaluator.samples[{"2"}], 1U);
  EXPECT_EQ(evaluator.samples[{"0.8"}], 3U);
}

TEST(Race, TakesOneSampleOfVeryLongCalls) {
  TableEvaluator evaluator = makeLiteralEvaluator(0, 0, /*seconds=*/1);
  Random random(0);
  cantFail(evaluator.race(kBaseline, {{"0.8"}}, random));
  EXPECT_EQ(evaluator.samples[{"0.8"}], 1U);
}

TEST(Race, CancelsDrift) {
  TableEvaluator evaluator;
  evaluator.getTime = [slowdown = 1.0](const Schedules &text) mutable {
    return std::stod(text[0]) * (slowdown *= 1.005);
  };
  Random random(0);
  for (int batch = 0; batch < 20; ++batch)
    EXPECT_NEAR(cantFail(evaluator.race(kBaseline, {{"0.9"}}, random))[0].ratio,
                0.9, 0.01);
}

size_t countAccepted(const std::vector<Schedules> &finalists, double noise,
                     double seconds = kShortCallSeconds) {
  size_t accepted = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    TableEvaluator evaluator = makeLiteralEvaluator(noise, seed, seconds);
    Random random(seed);
    Verdict verdict =
        cantFail(evaluator.holdFinal(kBaseline, finalists, random));
    EXPECT_LE(verdict.best.seconds, verdict.baseline.seconds);
    accepted += verdict.winner.has_value();
  }
  return accepted;
}

TEST(Final, RarelyAcceptsLuckAndNeverALoser) {
  EXPECT_LE(countAccepted({{"1.0"}, {"1.00"}, {"1.000"}, {"1.0000"}}, 0.05),
            8U);
  EXPECT_EQ(countAccepted({{"1.1"}, {"1.2"}}, 0.05), 0U);
  EXPECT_EQ(countAccepted({{"0.99"}}, 0), 0U);
}

TEST(Final, AcceptsAClearGain) {
  EXPECT_GE(countAccepted({{"1.0"}, {"0.85"}}, 0.05), 195U);
}

TEST(Final, UsuallyAcceptsAGainBelowTheNoiseOfOneSample) {
  EXPECT_GE(countAccepted({{"0.93"}}, 0.08), 140U);
}

TEST(Final, IsBriefButAsWaryWithVeryLongCalls) {
  EXPECT_LE(countAccepted({{"1.0"}, {"1.00"}, {"1.000"}}, 0.05, 1), 8U);
  EXPECT_GE(countAccepted({{"1.0"}, {"0.95"}}, 0.02, 1), 180U);
  TableEvaluator evaluator = makeLiteralEvaluator(0, 0, /*seconds=*/1);
  Random random(0);
  EXPECT_EQ(cantFail(evaluator.holdFinal(kBaseline, {{"0.9"}}, random)).winner,
            0U);
  EXPECT_EQ(evaluator.samples[{"0.9"}], 8U);
}

TEST(Final, HalvesTheFieldAndPassesOverAFailure) {
  TableEvaluator evaluator = makeLiteralEvaluator(0);
  evaluator.getFailure = [](const Schedules &text) {
    return text[0] == "0.1" ? std::optional(FailureKind::Crash) : std::nullopt;
  };
  Random random(0);
  Verdict verdict = cantFail(evaluator.holdFinal(
      kBaseline, {{"0.9"}, {"0.1"}, {"0.6"}, {"0.8"}, {"0.7"}}, random));
  EXPECT_EQ(verdict.winner, 2U);
  EXPECT_TRUE(verdict.failures[1].has_value());
  EXPECT_EQ(evaluator.samples[{"0.8"}], 8U);
  EXPECT_EQ(evaluator.samples[{"0.7"}], 16U);
}

TEST(Tuner, FindsAFastScheduleWithinItsTrials) {
  TuningProblem problem = makeProblem();
  TableEvaluator evaluator(0.02);
  SearchOptions options;
  options.trials = 30;
  TuningResult result = cantFail(tune(problem, evaluator, options));
  EXPECT_EQ(result.trials, 30U);
  EXPECT_EQ(evaluator.samples.size(), 31U);
  EXPECT_TRUE(result.hasGain);
  EXPECT_LT(getTrueTime(result.choices[0].schedule),
            0.7 * getTrueTime(spell({})));
}

TEST(Tuner, KeepsTheDefaultAndLosesPatienceWhereNothingGains) {
  TuningProblem problem = makeProblem();
  TableEvaluator evaluator;
  evaluator.getTime = [](const Schedules &) { return 1; };
  SearchOptions options;
  options.trials = 1000;
  options.patience = 12;
  TuningResult result = cantFail(tune(problem, evaluator, options));
  EXPECT_FALSE(result.hasGain);
  EXPECT_EQ(result.choices, problem.defaults);
  EXPECT_EQ(result.trials, 12U);
}

TEST(Tuner, SharesTrialsByTimeAndJoinsTheFamiliesGains) {
  TuningProblem problem = makeProblem({0.74, 0.25, 0.01});
  TableEvaluator evaluator;
  evaluator.getTime = [](const Schedules &all) {
    return 0.74 * getTrueTime(all[0]) + 0.25 * getTrueTime(all[1]) +
           0.01 * getTrueTime(all[2]);
  };
  std::vector<int> trials(3);
  SearchOptions options;
  options.onTrial = [&](const Trial &trial) {
    ++trials[trial.family];
    return llvm::Error::success();
  };
  TuningResult result = cantFail(tune(problem, evaluator, options));
  EXPECT_EQ(trials, (std::vector{24, 8, 0}));
  EXPECT_FALSE(result.choices[0].knobs.empty());
  EXPECT_FALSE(result.choices[1].knobs.empty());
}

std::optional<FailureKind> failIfStreaming(const Schedules &candidate) {
  if (llvm::StringRef(candidate[0]).contains("stream=1"))
    return FailureKind::WrongResult;
  return std::nullopt;
}

TEST(Tuner, NeverPicksAFailedCandidate) {
  TuningProblem problem = makeProblem();
  TableEvaluator evaluator;
  evaluator.getFailure = failIfStreaming;
  TuningResult result = cantFail(tune(problem, evaluator, {}));
  EXPECT_FALSE(result.failures.empty());
  EXPECT_TRUE(result.hasGain);
  EXPECT_FALSE(result.choices[0].knobs.contains("stream"));
}

TEST(Tuner, NeverPicksACandidateThatFailsOnlyLater) {
  TuningProblem problem = makeProblem();
  TableEvaluator evaluator;
  evaluator.getFailure = [&](const Schedules &candidate) {
    return evaluator.samples[candidate] > 15 ? failIfStreaming(candidate)
                                             : std::nullopt;
  };
  TuningResult result = cantFail(tune(problem, evaluator, {}));
  EXPECT_FALSE(result.failures.empty());
  EXPECT_FALSE(result.choices[0].knobs.contains("stream"));
}

TEST(Tuner, FailsIfTheDefaultDoes) {
  TuningProblem problem = makeProblem();
  TableEvaluator evaluator;
  evaluator.getFailure = [](const Schedules &) { return FailureKind::Crash; };
  llvm::Error error = tune(problem, evaluator, {}).takeError();
  EXPECT_TRUE(error.isA<CandidateError>());
  llvm::consumeError(std::move(error));
}

const RecordKey kKey = {{"a", "s", {64}, 1000}, "cpu", 2, false, false, {}};

/// Tunes from `records` and adds to them. The run dies after `lifetime` trials.
void tuneFrom(std::vector<Record> &records, TableEvaluator &evaluator,
              unsigned lifetime = 1000) {
  TuningProblem problem = makeProblem();
  recall(problem, records, kKey);
  SearchOptions options;
  options.onTrial = [&](const Trial &trial) -> llvm::Error {
    if (lifetime-- == 0)
      return llvm::createStringError("killed");
    records.push_back(Record::create(kKey, trial));
    return llvm::Error::success();
  };
  if (auto result =
          llvm::expectedToOptional(tune(problem, evaluator, options))) {
    Winner winner;
    winner.hasGain = result->hasGain;
    winner.choices = result->choices;
    records.push_back(Record::create(kKey, winner));
  }
}

TEST(Recall, ResumesWithoutRepeatingATrial) {
  std::vector<Record> records;
  TableEvaluator evaluator;
  tuneFrom(records, evaluator, 13);
  EXPECT_FALSE(findFinishedRun(records, kKey));
  tuneFrom(records, evaluator);
  std::optional<FinishedRun> run = findFinishedRun(records, kKey);
  ASSERT_TRUE(run);
  std::map<std::string, int> counts;
  for (const Trial &trial : run->trials)
    EXPECT_EQ(++counts[trial.choice.schedule], 1);
  EXPECT_EQ(counts.size(), kDefaultTrials);
}

TEST(Recall, RemembersFailuresAndTheWinnerWhenRetuning) {
  std::vector<Record> records;
  TableEvaluator first;
  first.getFailure = failIfStreaming;
  tuneFrom(records, first);
  FinishedRun before = *findFinishedRun(records, kKey);
  TableEvaluator second;
  second.getFailure = failIfStreaming;
  tuneFrom(records, second);
  ASSERT_TRUE(llvm::any_of(
      before.trials, [](auto &trial) { return trial.failure.has_value(); }));
  for (const Trial &trial : before.trials)
    EXPECT_FALSE(trial.failure &&
                 second.samples.contains({trial.choice.schedule}));
  EXPECT_LE(
      getTrueTime(findFinishedRun(records, kKey)->winner.choices[0].schedule),
      getTrueTime(before.winner.choices[0].schedule));
}

TEST(Recall, WarmStartsFromSimilarKernelsOnly) {
  auto getStart = [](const RecordKey &other) {
    Trial trial{0, "map", {"another shape's", {{"stream", 1}}}, 0.8, {}};
    TuningProblem problem = makeProblem();
    recall(problem, {Record::create(other, trial)}, kKey);
    EXPECT_EQ(problem.trialsDone, 0U);
    return problem.families[0].start;
  };
  RecordKey other = kKey;
  other.kernel = {"b", "s", {128}, 2000};
  SearchStart start = getStart(other);
  ASSERT_EQ(start.seeds.size(), 1U);
  EXPECT_EQ(makeSpace()[start.seeds[0]].schedule, spell({{"stream", 1}}));
  EXPECT_EQ(start.priors.size(), 1U);

  other.threads = 4;
  EXPECT_TRUE(getStart(other).priors.empty());
  other.threads = 2;
  other.kernel.bytes = 100'000;
  EXPECT_TRUE(getStart(other).priors.empty());
}

} // namespace
