#include "ModelTuner.h"

#include "Budget.h"
#include "Journal.h"
#include "Ladder.h"
#include "RunningModel.h"

#include "tileweld/Driver/FusionFacts.h"
#include "tileweld/Runtime/Timing.h"
#include "tileweld/Schedule/SizeCases.h"
#include "tileweld/Tuning/Lookup.h"
#include "tileweld/Tuning/Recall.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

#include <list>

using namespace mlir;

namespace tileweld {
namespace {

/// Each costs a build of its fusion, so more would only delay what the next
/// round learns.
constexpr size_t kCandidatesPerRound = 14;
/// A fusion with less of the model's time, or a smaller gain, is lost in the
/// noise.
constexpr double kMinShare = 0.004;
constexpr double kMaxWinningRatio = 0.975;
/// Even a fusion at the roofline may gain this much, since that is only an
/// estimate.
constexpr double kMinHeadroom = 0.05;
constexpr double kRoundSeconds = 0.35;
/// The rest is for the checks and the final.
constexpr double kSearchShare = 0.68;

/// The fusions of the model that are one kernel.
struct Task {
  Family &getFamily() { return problem.families.front(); }
  bool hasSpace() const { return !problem.families.empty(); }
  Choice getChoice(CandidateId id) {
    Choices choices = problem.defaults;
    if (id != kDefaultCandidate)
      getFamily().apply(getFamily().space.getSettings(id), choices);
    return choices.front();
  }
  Observation getLeader() {
    return hasSpace() ? getFamily().history.getBest(1).front()
                      : Observation{kDefaultCandidate, 1};
  }

  OwningOpRef<ModuleOp> alone;
  SmallVector<size_t> members = {};
  KernelOutcome outcome = {};
  TuningProblem problem = {};
  /// Those of `members` that are no inner link of a chain.
  SmallVector<size_t> timed = {};
  /// Of all members, with their defaults.
  double seconds = 0;
  double rooflineSeconds = 0;
  bool isExhausted = false;
  CandidateId winner = kDefaultCandidate;
};

/// Tunes one model at one rung.
class RungTuner {
public:
  RungTuner(const TuneJob &job, TuneListener &listener, Journal &journal,
            LoadedKernel &model, const std::string &path, Rung rung)
      : job(job), listener(listener), journal(journal), model(model),
        path(path), rung(std::move(rung)),
        fusions(getFusions(model.getModule())), random(job.seed) {}

  llvm::Error run(std::optional<double> seconds, const Budget &whole);
  std::list<Task> tasks;

private:
  void findTasks();
  bool recallFinished();
  llvm::Error setUpSearches();
  llvm::Error measureDefaults();
  DenseMap<Task *, size_t> shareTrials();
  std::vector<CandidateId> propose(Task &task, size_t count);
  /// Returns whether anything was left to try.
  llvm::Expected<bool> runRound();
  llvm::Error addTrial(Task &task, CandidateId id, double ratio,
                       std::optional<Failure> failure = {});
  llvm::Error checkLeaders(Deadline end);
  llvm::Expected<bool> check(Task &task, CandidateId id);
  llvm::Error holdFinal(double seconds);
  llvm::Error store(const RunningModel::Comparison &comparison, bool hasWon);

  const TuneJob &job;
  TuneListener &listener;
  Journal &journal;
  LoadedKernel &model;
  const std::string &path;
  Rung rung;
  SmallVector<FusionOp> fusions;
  Random random;
  RunningModel running;
  Schedules defaults;
  double modelSeconds = 0;
  size_t numTrials = 0;
};

} // namespace

static std::string nameFusion(FusionOp fusion, size_t index) {
  auto node = fusion.getLoc()->findInstanceOf<NameLoc>();
  return llvm::formatv("fusion {0}{1}", index + 1,
                       node ? " (" + node.getName().str() + ")" : "");
}

void RungTuner::findTasks() {
  llvm::StringMap<Task *> byHash;
  for (auto [index, fusion] : llvm::enumerate(fusions)) {
    OwningOpRef<func::FuncOp> kernel = isolateFusion(fusion);
    RecordKey key = model.getKey(*kernel, rung);
    Task *&task = byHash[key.kernel.hash];
    if (!task) {
      task = &tasks.emplace_back(Task{ModuleOp::create(fusion.getLoc())});
      task->alone->push_back(kernel.release());
      KernelOutcome &outcome = task->outcome;
      outcome.path = path + ": " + nameFusion(fusion, index);
      outcome.bytes =
          describeFusion(fusion).bytes.evaluate(rung.dims).value_or(0);
      outcome.key = std::move(key);
      outcome.rung = rung;
      outcome.sizes = describe(rung, model.manifest);
      outcome.estimateSeconds =
          estimateSeconds(getKernel(*task->alone), model.getTarget(), rung.dims)
              .value_or(0);
    }
    task->members.push_back(index);
    task->outcome.count = task->members.size();
  }
}

/// A model is tuned as a whole, so one fusion without a winner reopens all.
bool RungTuner::recallFinished() {
  auto find = [&](const Task &task) {
    return findFinishedRun(journal.getRecords(), task.outcome.key);
  };
  if (job.retune || !llvm::all_of(tasks, [&](const Task &task) {
        return find(task).has_value();
      }))
    return false;
  for (Task &task : tasks) {
    FinishedRun run = *find(task);
    task.outcome.status = KernelStatus::AlreadyTuned;
    task.outcome.winner = std::move(run.winner);
    task.outcome.trials = std::move(run.trials);
    task.outcome.recalledTrials = task.outcome.trials.size();
  }
  return true;
}

llvm::Error RungTuner::setUpSearches() {
  defaults.resize(fusions.size());
  for (Task &task : tasks) {
    auto problem =
        TuningProblem::create(getKernel(*task.alone), model.getTarget(),
                              job.knobs, rung.dims, rung.isCase);
    if (failed(problem))
      return model.explain();
    task.problem = std::move(*problem);
    task.outcome.trials =
        recall(task.problem, journal.getRecords(), task.outcome.key);
    task.outcome.recalledTrials = task.outcome.trials.size();
    for (const Choices &former : task.problem.formerWinners)
      if (std::optional<CandidateId> id =
              task.getFamily().space.findNearest(former.front().knobs))
        task.getFamily().start.seeds.insert(
            task.getFamily().start.seeds.begin(), *id);
    for (size_t member : task.members)
      defaults[member] = task.problem.defaults.front().schedule;
  }
  return llvm::Error::success();
}

llvm::Error RungTuner::measureDefaults() {
  auto comparison =
      running.compare(defaults, defaults, /*rounds=*/1, kRoundSeconds / 2);
  if (!comparison)
    return comparison.takeError();
  auto roofline = running.evaluator->measureRoofline(defaults);
  if (!roofline)
    return roofline.takeError();
  for (Task &task : tasks) {
    for (size_t member : task.members) {
      task.seconds += comparison->baseline[member];
      task.rooflineSeconds += (*roofline)[member];
      if (comparison->baseline[member] > 0)
        task.timed.push_back(member);
    }
    modelSeconds += task.seconds;
  }
  return llvm::Error::success();
}

/// Each trial goes where the distance from the roofline, for the trials so far,
/// is largest.
DenseMap<Task *, size_t> RungTuner::shareTrials() {
  size_t most = job.trials.value_or(job.seconds ? UINT_MAX : kDefaultTrials);
  DenseMap<Task *, size_t> counts;
  for (size_t slot = 0; slot < kCandidatesPerRound; ++slot) {
    Task *best = nullptr;
    double bestPromise = 0;
    for (Task &task : tasks) {
      size_t planned = counts.lookup(&task);
      size_t trials = task.outcome.trials.size() + planned;
      if (!task.hasSpace() || task.isExhausted ||
          planned == task.timed.size() || trials >= most ||
          task.seconds < kMinShare * modelSeconds)
        continue;
      double seconds = task.seconds * task.getLeader().ratio;
      double promise =
          std::max(seconds - task.rooflineSeconds, kMinHeadroom * seconds) /
          static_cast<double>((trials + 2) * (trials + 2));
      if (promise > bestPromise)
        std::tie(best, bestPromise) = std::pair(&task, promise);
    }
    if (best)
      ++counts[best];
  }
  return counts;
}

/// What has helped a fusion of the same loop shape is tried first.
std::vector<CandidateId> RungTuner::propose(Task &task, size_t count) {
  Family &family = task.getFamily();
  SearchStart start = family.start;
  std::vector<Observation> leaders;
  for (Task &other : tasks) {
    if (&other == &task || !other.hasSpace() ||
        other.getFamily().loopShape != family.loopShape)
      continue;
    for (const Observation &seen :
         llvm::drop_begin(other.getFamily().history.getObservations())) {
      std::optional<CandidateId> id = family.space.findNearest(
          other.getFamily().space.getSettings(seen.candidate));
      if (!id || std::isinf(seen.ratio))
        continue;
      start.priors.push_back({*id, seen.ratio});
      if (seen.candidate == other.getLeader().candidate && seen.races > 1 &&
          seen.ratio < kMaxWinningRatio && !family.history.contains(*id))
        leaders.push_back({*id, seen.ratio});
    }
  }
  if (!leaders.empty() && task.outcome.trials.size() % 2 == 1)
    start.seeds.push_back(
        std::ranges::min(leaders, {}, &Observation::ratio).candidate);
  return job.tuner.create(family.space, std::move(start), random())
      ->propose(family.history, count);
}

llvm::Error RungTuner::addTrial(Task &task, CandidateId id, double ratio,
                                std::optional<Failure> failure) {
  Family &family = task.getFamily();
  bool isNew = !family.history.contains(id);
  family.history.add(id, ratio);
  if (failure)
    task.outcome.failures.push_back(*failure);
  if (!isNew && !failure)
    return llvm::Error::success();
  numTrials += isNew;
  task.outcome.trials.push_back(
      {0, family.loopShape, task.getChoice(id), ratio, std::move(failure)});
  return journal.add(task.outcome.key, task.outcome.trials.back());
}

/// The members of a task that try nothing new run its leader again, so that a
/// lucky time does not keep it there.
llvm::Expected<bool> RungTuner::runRound() {
  DenseMap<Task *, size_t> counts = shareTrials();
  Schedules schedules = defaults;
  struct Entry {
    Task *task;
    CandidateId candidate;
    SmallVector<size_t> members;
  };
  std::vector<Entry> entries;
  for (Task &task : tasks) {
    std::vector<CandidateId> ids;
    if (size_t count = counts.lookup(&task)) {
      // A single member takes turns between trying and confirming.
      Observation leader = task.getLeader();
      count -= count == task.timed.size() && leader.races == 1 &&
               leader.ratio < kMaxWinningRatio;
      if (count > 0)
        task.isExhausted = (ids = propose(task, count)).size() < count;
    }
    if (CandidateId leader = task.getLeader().candidate;
        leader != kDefaultCandidate && ids.size() < task.timed.size())
      ids.push_back(leader);
    for (auto [position, id] : llvm::enumerate(ids)) {
      Entry &entry = entries.emplace_back(&task, id);
      for (size_t next = position; next < task.timed.size(); next += ids.size())
        schedules[entry.members.emplace_back(task.timed[next])] =
            task.getChoice(id).schedule;
    }
  }
  if (entries.empty())
    return false;

  auto comparison =
      running.compare(defaults, schedules, /*rounds=*/2, kRoundSeconds);
  std::optional<Failure> failure;
  if (llvm::Error error = catchFailure(comparison.takeError(), failure))
    return error;
  for (const Entry &entry : entries) {
    // Alone, each shows whether it is to blame.
    if (failure) {
      llvm::Expected<bool> isRight = check(*entry.task, entry.candidate);
      if (!isRight)
        return isRight.takeError();
      if (!*isRight)
        continue;
    }
    std::vector<double> ratios;
    for (size_t member : entry.members)
      ratios.push_back(failure ? 1 : comparison->getRatio(member).value_or(1));
    if (llvm::Error error =
            addTrial(*entry.task, entry.candidate, getQuantile(ratios, 0.5)))
      return error;
  }
  return !counts.empty();
}

/// Runs the candidate alone against the reference, and records a failure.
llvm::Expected<bool> RungTuner::check(Task &task, CandidateId id) {
  running.evaluator->rest();
  EvaluatorOptions options = job.evaluator;
  options.dims = rung.dims;
  auto alone = LocalEvaluator::create(*task.alone, options);
  if (!alone)
    return alone.takeError();
  Schedules candidate{task.getChoice(id).schedule};
  std::optional<Failure> failure;
  if (llvm::Error error =
          catchFailure((*alone)->sample(candidate, 0).takeError(), failure))
    return error;
  if (!failure) {
    task.outcome.error = (*alone)->getError(candidate);
    return true;
  }
  if (llvm::Error error = addTrial(task, id, INFINITY, failure))
    return error;
  return false;
}

/// The largest savings first. A leader for which no time is left stays
/// unchecked, and so is not kept.
llvm::Error RungTuner::checkLeaders(Deadline end) {
  auto order = llvm::to_vector(llvm::make_pointer_range(tasks));
  std::ranges::stable_sort(order, {}, [](Task *task) {
    return task->seconds * (task->getLeader().ratio - 1);
  });
  for (Task *task : order) {
    Observation leader = task->getLeader();
    if (leader.ratio > kMaxWinningRatio ||
        (task != order.front() && fromNow(0) >= end))
      continue;
    llvm::Expected<bool> isRight = check(*task, leader.candidate);
    if (!isRight)
      return isRight.takeError();
    if (*isRight)
      task->winner = leader.candidate;
  }
  return llvm::Error::success();
}

/// The libraries that a user would get with the winners and without them meet
/// on fresh samples.
llvm::Error RungTuner::holdFinal(double seconds) {
  constexpr unsigned kMinRounds = 5;
  Schedules untuned(fusions.size());
  Schedules tuned(fusions.size());
  for (Task &task : tasks) {
    FusionOp fusion = fusions[task.members.front()];
    ScheduleAttr winner = parseSchedule(task.getChoice(task.winner).schedule,
                                        fusion.getContext());
    for (size_t member : task.members) {
      untuned[member] =
          printSchedule(joinSchedules(fusion, model.getTarget(), {}));
      tuned[member] =
          printSchedule(joinSchedules(fusion, model.getTarget(), winner));
    }
  }
  auto comparison = running.compare(untuned, tuned, kMinRounds, seconds);
  if (!comparison)
    return comparison.takeError();
  std::vector<double> ratios;
  for (auto [before, after] :
       llvm::zip_equal(comparison->baselineCalls, comparison->candidateCalls))
    ratios.push_back(after / before);
  // It must win clearly more rounds than it loses.
  return store(*comparison, untuned != tuned && getQuantile(ratios, 0.65) < 1);
}

llvm::Error RungTuner::store(const RunningModel::Comparison &comparison,
                             bool hasWon) {
  // The waits between fusions are shared out, so that their times add up to the
  // model's.
  auto getTime = [](const Task &task, ArrayRef<double> seconds,
                    const std::vector<double> &calls) {
    double own = 1e-9;
    for (size_t member : task.members)
      own += seconds[member];
    double share = own / llvm::sum_of(seconds, 1e-9) /
                   static_cast<double>(task.members.size());
    MedianTime call = MedianTime::fromSamples(calls);
    return MedianTime{call.seconds * share, call.lowSeconds * share,
                      call.highSeconds * share};
  };
  for (Task &task : tasks) {
    KernelOutcome &outcome = task.outcome;
    MedianTime before =
        getTime(task, comparison.baseline, comparison.baselineCalls);
    MedianTime after =
        getTime(task, comparison.candidate, comparison.candidateCalls);
    // The model may win although one of its winners has lost.
    bool isKept = hasWon && (task.winner == kDefaultCandidate ||
                             after.seconds < before.seconds);
    bool hasGain = isKept && task.winner != kDefaultCandidate;
    Choice choice = task.getChoice(hasGain ? task.winner : kDefaultCandidate);
    if (!isKept) {
      FusionOp fusion = fusions[task.members.front()];
      choice.schedule = printSchedule(
          keepDefault(fusion, model.getTarget(), rung.getBounds()));
    }
    outcome.status = hasGain ? KernelStatus::Tuned : KernelStatus::NoGain;
    outcome.winner = {model.manifest.name,
                      job.tuner.name.str(),
                      std::ssize(outcome.trials),
                      hasGain,
                      before,
                      isKept ? after : before,
                      task.rooflineSeconds /
                          static_cast<double>(task.members.size()),
                      {choice}};
    if (llvm::Error error = journal.add(outcome.key, *outcome.winner))
      return error;
  }
  return llvm::Error::success();
}

llvm::Error RungTuner::run(std::optional<double> seconds, const Budget &whole) {
  Deadline start = fromNow(0);
  auto getDeadline = [&](double share) {
    return start + (fromNow(seconds.value_or(INFINITY) * share) - fromNow(0));
  };
  findTasks();
  if (llvm::Error error = journal.refresh())
    return error;
  if (recallFinished() || whole.isSpent())
    return llvm::Error::success();
  if (llvm::Error error = journal.open())
    return error;
  if (llvm::Error error = setUpSearches())
    return error;
  if (llvm::Error error =
          RunningModel::create(job, model, rung).moveInto(running))
    return error;
  if (llvm::Error error = measureDefaults())
    return error;
  for (bool goesOn = true; goesOn;) {
    Deadline roundStart = fromNow(0);
    listener.onProgress(path, numTrials, whole.getFractionSpent());
    if (llvm::Error error = runRound().moveInto(goesOn))
      return error;
    goesOn &=
        fromNow(0) + (fromNow(0) - roundStart) / 2 < getDeadline(kSearchShare);
  }
  listener.onProgress(path, numTrials, whole.getFractionSpent());
  if (llvm::Error error = checkLeaders(getDeadline((1 + kSearchShare) / 2)))
    return error;
  return holdFinal(std::min(seconds.value_or(INFINITY) / 16, 3.0));
}

static llvm::Error tuneModel(const TuneJob &job, TuneListener &listener,
                             Journal &journal, const Budget &whole,
                             double share, const std::string &path,
                             std::vector<KernelOutcome> &outcomes) {
  auto model = LoadedKernel::load(job, path);
  if (!model)
    return model.takeError();
  llvm::Expected<std::vector<Rung>> rungs = (*model)->listRungs();
  if (!rungs)
    return rungs.takeError();
  // A short budget may not reach them all.
  std::ranges::stable_sort(*rungs, std::greater<>(), &Rung::frequency);
  double left = 1 / share;
  for (const Rung &rung : *rungs) {
    std::optional<double> seconds;
    if (job.seconds)
      seconds = *job.seconds * (1 - whole.getFractionSpent()) *
                std::min(rung.frequency / left, 1.0);
    left -= rung.frequency;
    RungTuner tuner(job, listener, journal, **model, path, rung);
    if (llvm::Error error = tuner.run(seconds, whole))
      return journal.isBroken() ? std::move(error)
                                : (*model)->explain(std::move(error));
    for (Task &task : tuner.tasks)
      outcomes.push_back(std::move(task.outcome));
  }
  if (!(*model)->warnings.empty())
    listener.onDiagnostic((*model)->warnings);
  return llvm::Error::success();
}

llvm::Error tuneInPlace(const TuneJob &job, TuneListener &listener,
                        std::vector<KernelOutcome> &outcomes) {
  const CompileOptions &compile = job.evaluator.compile;
  auto target = TargetDescription::lookup(compile.target, compile.threads);
  if (!target)
    return target.takeError();
  if (target->isGPU())
    return llvm::createStringError(
        "--in-place needs a CPU; for a GPU, tune the fusions that "
        "tileweld-compile --extract writes");
  Journal journal(job, listener);
  Budget whole(job.seconds);
  for (auto [index, path] : llvm::enumerate(job.kernelPaths)) {
    llvm::Error error =
        tuneModel(job, listener, journal, whole,
                  1.0 / static_cast<double>(job.kernelPaths.size() - index),
                  path, outcomes);
    if (journal.isBroken())
      return error;
    if (!error)
      continue;
    KernelOutcome &outcome = outcomes.emplace_back();
    outcome.path = path;
    outcome.status = KernelStatus::Failed;
    outcome.message = llvm::toString(std::move(error));
    listener.onDiagnostic(outcome.message + "\n");
  }
  for (const KernelOutcome &outcome : outcomes)
    listener.onOutcome(outcome);
  return llvm::Error::success();
}

} // namespace tileweld
