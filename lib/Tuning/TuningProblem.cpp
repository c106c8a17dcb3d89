#include "tileweld/Tuning/TuningProblem.h"

#include "tileweld/Dialect/TW/Loops.h"
#include "tileweld/Schedule/SizeCases.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

#include <map>
#include <memory>

namespace tileweld {
namespace {

struct Member {
  /// Among the kernel's fusions.
  size_t index;
  std::shared_ptr<ScheduleSpace> space;
  double seconds;
  llvm::SmallVector<ScheduleAttr> cases = {};

  std::string print(ScheduleAttr schedule) const {
    return printSchedule(cases.empty() ? schedule : schedule.withCases(cases));
  }
};

} // namespace

static std::vector<std::string> getFamilyKey(const ScheduleSpace &space) {
  std::vector<std::string> key = {space.getShapeName().str()};
  for (const Knob &knob : space.getKnobs())
    key.push_back(knob.name);
  return key;
}

/// Each of `searched` is `NAME`, or `NAME=V:V...` for only those values. The
/// default stays in any case, since all is measured against it.
static bool isSearched(llvm::ArrayRef<std::string> searched,
                       llvm::StringRef knob, int64_t value) {
  return searched.empty() || llvm::any_of(searched, [&](llvm::StringRef entry) {
           auto [name, values] = entry.split('=');
           return name == knob &&
                  (name == entry || llvm::is_contained(llvm::split(values, ':'),
                                                       std::to_string(value)));
         });
}

static SearchSpace createSearchSpace(std::shared_ptr<ScheduleSpace> space,
                                     llvm::ArrayRef<std::string> searched) {
  std::vector<Knob> knobs = space->getKnobs().vec();
  SchedulePoint point = space->getDefaultPoint();
  for (auto [knob, position] : llvm::zip_equal(knobs, point)) {
    int64_t usual = knob.values[position];
    llvm::erase_if(knob.values, [&](int64_t value) {
      return value != usual && !isSearched(searched, knob.name, value);
    });
    position = llvm::find(knob.values, usual) - knob.values.begin();
  }
  auto describe =
      [space = std::move(space)](
          const KnobSettings &settings) -> std::optional<Candidate> {
    ScheduleAttr schedule = getSchedule(*space, settings);
    if (!schedule)
      return std::nullopt;
    // Searches take logarithms, and an empty fusion costs nothing.
    double seconds = std::max(space->estimateSeconds(schedule), 1e-12);
    return Candidate{printSchedule(schedule), seconds,
                     space->getFeatures(schedule)};
  };
  return {std::move(knobs), std::move(point), std::move(describe)};
}

static Family createFamily(const std::vector<Member> &members,
                           double kernelSeconds,
                           llvm::ArrayRef<std::string> searched) {
  const Member &leader =
      *std::ranges::max_element(members, {}, &Member::seconds);
  double seconds = 0;
  for (const Member &member : members)
    seconds += member.seconds;
  auto apply = [members](const KnobSettings &settings, Choices &choices) {
    for (const Member &member : members)
      if (ScheduleAttr schedule = getSchedule(*member.space, settings))
        choices[member.index] = {member.print(schedule), settings};
  };
  return {leader.space->getShapeName().str(),
          leader.space->describeLoops(),
          members.size(),
          kernelSeconds > 0 ? seconds / kernelSeconds : 1,
          createSearchSpace(leader.space, searched),
          std::move(apply)};
}

/// No error, since one list may serve kernels with different knobs.
static void warnOfUnknownKnobs(mlir::func::FuncOp kernel,
                               const TuningProblem &problem,
                               llvm::ArrayRef<std::string> searched) {
  llvm::SetVector<llvm::StringRef> known;
  for (const Family &family : problem.families)
    for (const Knob &knob : family.space.getKnobs())
      known.insert(knob.name);
  for (llvm::StringRef entry : searched)
    if (llvm::StringRef name = entry.split('=').first; !known.contains(name))
      mlir::emitWarning(kernel.getLoc())
          << "the kernel has no knob named '" << name << "', only "
          << llvm::join(known, ", ");
}

mlir::FailureOr<TuningProblem>
TuningProblem::create(mlir::func::FuncOp kernel,
                      const TargetDescription &target,
                      llvm::ArrayRef<std::string> knobs,
                      llvm::ArrayRef<int64_t> dims, bool isCase) {
  TuningProblem problem;
  std::map<std::vector<std::string>, std::vector<Member>> groups;
  double kernelSeconds = 0;
  for (FusionOp fusion : listOps<FusionOp>(kernel)) {
    if (ScheduleAttr given = fusion.getScheduleAttr()) {
      problem.defaults.push_back({printSchedule(given), {}});
      continue;
    }
    auto created = ScheduleSpace::create(fusion, target);
    if (mlir::failed(created))
      return mlir::failure();
    std::shared_ptr<ScheduleSpace> space =
        isCase ? createCaseSpace(fusion, target, dims) : nullptr;
    if (!space)
      space = std::move(*created);
    ScheduleAttr usual = getSchedule(*space, {});
    double seconds = space->estimateSeconds(usual);
    kernelSeconds += seconds;
    Member member{problem.defaults.size(), space, seconds};
    if (!isCase && !dims.empty())
      member.cases = listOtherCases(fusion, target, dims);
    problem.defaults.push_back({member.print(usual), {}});
    groups[getFamilyKey(*space)].push_back(std::move(member));
  }
  for (const auto &[key, members] : groups)
    problem.families.push_back(createFamily(members, kernelSeconds, knobs));
  std::ranges::stable_sort(problem.families, std::greater(), &Family::share);
  warnOfUnknownKnobs(kernel, problem, knobs);
  return problem;
}

static double countIterations(FusionOp fusion, llvm::ArrayRef<int64_t> dims) {
  mlir::FailureOr<LoopNest> nest = LoopNest::analyze(fusion);
  double iterations = 1;
  for (const auto &loop : nest->getLoops())
    iterations *= static_cast<double>(loop.extent.evaluate(dims));
  return iterations;
}

mlir::FailureOr<double> estimateSeconds(mlir::func::FuncOp kernel,
                                        const TargetDescription &target,
                                        llvm::ArrayRef<int64_t> dims) {
  double seconds = 0;
  for (FusionOp fusion : listOps<FusionOp>(kernel)) {
    auto space = ScheduleSpace::create(fusion, target);
    if (mlir::failed(space))
      return mlir::failure();
    seconds +=
        (*space)->estimateSeconds(getSchedule(**space, {})) *
        (countIterations(fusion, dims) / (*space)->getAssumedIterations());
  }
  return seconds;
}

} // namespace tileweld
