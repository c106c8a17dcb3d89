#include "tileweld/Tuning/Recall.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <map>

namespace tileweld {

constexpr size_t kSimilarKernels = 3;
/// Beyond this ratio of sizes, other caches decide and little carries over.
constexpr double kMaxSizeRatio = 8;
/// A similar kernel's best is tried first only if it was clearly a gain.
constexpr double kSeedRatio = 0.97;

static auto filterByKey(llvm::ArrayRef<Record> records, const RecordKey &key) {
  return llvm::make_filter_range(records, [&key](const Record &record) {
    return record.key.kernel.hash == key.kernel.hash &&
           record.key.getIdentity() == key.getIdentity();
  });
}

std::optional<FinishedRun> findFinishedRun(llvm::ArrayRef<Record> records,
                                           const RecordKey &key) {
  std::optional<FinishedRun> run;
  std::vector<Trial> trials;
  for (const Record &record : filterByKey(records, key)) {
    if (!record.isCurrent())
      continue;
    if (const auto *trial = std::get_if<Trial>(&record.body))
      trials.push_back(*trial);
    if (const auto *winner = std::get_if<Winner>(&record.body))
      run = {*winner, std::exchange(trials, {})};
  }
  return run;
}

/// Enters the trial into its family's history, if this run's space has it.
static bool restore(TuningProblem &problem, const Trial &trial) {
  if (trial.family >= problem.families.size())
    return false;
  Family &family = problem.families[trial.family];
  std::optional<CandidateId> id = family.space.findNearest(trial.choice.knobs);
  if (!id || family.space[*id].schedule != trial.choice.schedule ||
      family.history.contains(*id))
    return false;
  family.history.add(*id, trial.ratio);
  return true;
}

static std::vector<Trial> resume(TuningProblem &problem,
                                 llvm::ArrayRef<Record> records,
                                 const RecordKey &key) {
  std::vector<Trial> open;
  for (const Record &record : filterByKey(records, key)) {
    if (!record.isCurrent())
      continue;
    if (const auto *trial = std::get_if<Trial>(&record.body))
      open.push_back(*trial);
    if (const auto *winner = std::get_if<Winner>(&record.body)) {
      for (const Trial &trial : std::exchange(open, {}))
        if (trial.failure)
          restore(problem, trial);
      problem.formerWinners.assign(winner->hasGain ? 1 : 0, winner->choices);
    }
  }
  llvm::erase_if(open,
                 [&](const Trial &trial) { return !restore(problem, trial); });
  problem.trialsDone = open.size();
  return open;
}

/// Lower for kernels whose trials say more about this one; infinite if nothing.
static double getUnlikeness(const RecordKey &ours, const RecordKey &theirs) {
  auto getLogBytes = [](const RecordKey &key) {
    return std::log(std::max<int64_t>(key.kernel.bytes, 1));
  };
  double sizes = std::abs(getLogBytes(ours) - getLogBytes(theirs));
  if (!ours.hasSameTarget(theirs) || ours.coldCache != theirs.coldCache ||
      sizes > std::log(kMaxSizeRatio))
    return INFINITY;
  return std::min(ours.kernel.getDistance(theirs.kernel), sizes + 2);
}

/// Settings mean something on any shape and in any version of the schedules,
/// and whatever they suggest is measured before it counts.
static void learnFromSimilar(Family &family, llvm::ArrayRef<Record> records,
                             const RecordKey &key) {
  std::map<std::pair<double, std::string>, std::vector<const Trial *>> kernels;
  for (const Record &record : records) {
    const auto *trial = std::get_if<Trial>(&record.body);
    if (!trial || trial->failure || trial->loopShape != family.loopShape)
      continue;
    if (double unlikeness = getUnlikeness(key, record.key);
        std::isfinite(unlikeness))
      kernels[{unlikeness, record.key.kernel.hash}].push_back(trial);
  }
  size_t used = 0;
  for (const auto &[kernel, trials] : kernels) {
    if (used++ == kSimilarKernels)
      break;
    Observation best{kDefaultCandidate, kSeedRatio};
    for (const Trial *trial : trials) {
      std::optional<CandidateId> id =
          family.space.findNearest(trial->choice.knobs);
      if (!id)
        continue;
      family.start.priors.push_back({*id, trial->ratio});
      if (trial->ratio < best.ratio)
        best = family.start.priors.back();
    }
    family.start.seeds.push_back(best.candidate);
  }
}

static void loadPolicy(Family &family, llvm::ArrayRef<Record> records,
                       const RecordKey &key) {
  for (const Record &record : records)
    if (const auto *policy = std::get_if<Policy>(&record.body))
      if (record.isCurrent() && record.key.hasSameTarget(key) &&
          policy->loopShape == family.loopShape)
        family.start.weights = policy->weights;
}

std::vector<Trial> recall(TuningProblem &problem,
                          llvm::ArrayRef<Record> records,
                          const RecordKey &key) {
  for (Family &family : problem.families) {
    learnFromSimilar(family, records, key);
    loadPolicy(family, records, key);
  }
  return resume(problem, records, key);
}

} // namespace tileweld
