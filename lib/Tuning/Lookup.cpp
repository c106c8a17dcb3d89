#include "tileweld/Tuning/Lookup.h"

#include "tileweld/Dialect/TW/Loops.h"
#include "tileweld/Dialect/TW/Model.h"
#include "tileweld/Schedule/SizeCases.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <set>

namespace tileweld {

/// A shape whose extents differ by more than this factor in all is likely to
/// work from another cache, where a borrowed schedule may lose to the default.
constexpr double kMaxNeighbourRatio = 4.01;

static const Winner &getWinner(const Record &record) {
  return *std::get_if<Winner>(&record.body);
}

static llvm::Error attach(mlir::func::FuncOp kernel, const Record &record,
                          const TargetDescription &target) {
  if (!record.isCurrent())
    return llvm::createStringError(llvm::formatv(
        "its schedules are of version {0}, and this release has version {1}",
        record.scheduleVersion, kScheduleVersion));
  return attachSchedules(kernel, target,
                         getSchedules(getWinner(record).choices));
}

/// Whether its schedules serve only calls up to the sizes at which it was
/// tuned.
static bool isRung(const Record &record) {
  return llvm::any_of(getWinner(record).choices, [](const Choice &choice) {
    return llvm::StringRef(choice.schedule)
        .split("cases")
        .first.contains("up_to");
  });
}

/// Of equally near ones, the last.
static const Record *findNeighbour(llvm::ArrayRef<Record> winners,
                                   const KernelKey &key) {
  const Record *nearest = nullptr;
  double nearestDistance = std::log(kMaxNeighbourRatio);
  for (const Record &record : winners) {
    double distance = key.getDistance(record.key.kernel);
    if (record.isCurrent() && record.key.kernel.hash != key.hash &&
        !isRung(record) && distance <= nearestDistance)
      std::tie(nearest, nearestDistance) = std::pair(&record, distance);
  }
  return nearest;
}

/// Tile sizes fit one shape only, so it is the settings that are borrowed.
static bool borrow(mlir::func::FuncOp kernel, const Winner &neighbour,
                   const TargetDescription &target) {
  bool hasBorrowed = false;
  for (auto [fusion, choice] :
       llvm::zip(listOps<FusionOp>(kernel), neighbour.choices)) {
    if (choice.knobs.empty() || fusion.getScheduleAttr())
      continue;
    auto space = ScheduleSpace::create(fusion, target);
    if (mlir::failed(space))
      continue;
    if (ScheduleAttr schedule = getSchedule(**space, choice.knobs)) {
      fusion.setScheduleAttr(schedule);
      hasBorrowed = true;
    }
  }
  return hasBorrowed;
}

mlir::OwningOpRef<mlir::func::FuncOp> isolateFusion(FusionOp fusion) {
  auto whole = fusion->getParentOfType<mlir::func::FuncOp>();
  mlir::OpBuilder builder(fusion.getContext());
  auto kernel = mlir::func::FuncOp::create(
      fusion.getLoc(), "fusion",
      builder.getFunctionType(fusion.getOperandTypes(),
                              fusion.getResultTypes()));
  if (mlir::Attribute symbols = whole->getAttr(kSymbolsAttr))
    kernel->setAttr(kSymbolsAttr, symbols);
  for (auto [position, input] : llvm::enumerate(fusion.getInputs()))
    if (isConstantInput(input))
      kernel.setArgAttr(position, kConstantAttr, builder.getUnitAttr());

  builder.setInsertionPointToStart(kernel.addEntryBlock());
  auto copy = llvm::cast<FusionOp>(builder.clone(*fusion));
  copy->setOperands(kernel.getArguments());
  copy.removeScheduleAttr();
  mlir::func::ReturnOp::create(builder, fusion.getLoc(), copy.getResults());
  return kernel;
}

/// The fusions whose results serve only the kernel's checks.
static llvm::DenseSet<mlir::Operation *> findChecks(mlir::func::FuncOp kernel) {
  std::optional<unsigned> status = findStatusResult(kernel);
  llvm::DenseSet<mlir::Operation *> checks;
  auto servesChecks = [&](mlir::OpOperand &use) {
    return llvm::isa<mlir::func::ReturnOp>(use.getOwner())
               ? use.getOperandNumber() == status
               : checks.contains(use.getOwner());
  };
  for (mlir::Operation &op : llvm::reverse(kernel.front().without_terminator()))
    if (llvm::all_of(op.getUses(), servesChecks))
      checks.insert(&op);
  return checks;
}

namespace {

/// Each function says where the schedules that it attached came from, or gives
/// an empty string.
class Finder {
public:
  Finder(llvm::ArrayRef<JsonLine> lines, const std::string &path,
         const TargetDescription &target, bool fastMath,
         mlir::MLIRContext *context)
      : lines(lines), path(path), target(target), fastMath(fastMath),
        context(context) {}

  std::string attachWinner(mlir::func::FuncOp kernel, const KernelKey &key) {
    auto fusions = listOps<FusionOp>(kernel);
    // For each fusion, its schedule in each record that counts, the last
    // record's first.
    std::vector<llvm::SmallVector<ScheduleAttr>> tuned(fusions.size());
    std::set<std::vector<int64_t>> rungs;
    bool hasGain = false;
    for (const Record &record : llvm::reverse(getWinners(key))) {
      std::vector<int64_t> rung =
          isRung(record) ? record.key.dims : std::vector<int64_t>();
      if (record.key.kernel.hash != key.hash || rungs.contains(rung))
        continue;
      if (llvm::Error error = attach(kernel, record, target)) {
        warn(path + ": this kernel's record is not used: " +
             llvm::toString(std::move(error)) + "; tune the kernel again");
        continue;
      }
      rungs.insert(rung);
      hasGain |= getWinner(record).hasGain;
      for (auto [fusion, schedules] : llvm::zip_equal(fusions, tuned))
        schedules.push_back(fusion.getScheduleAttr());
    }
    if (rungs.empty())
      return "";
    for (auto [fusion, schedules] : llvm::zip_equal(fusions, tuned))
      fusion.setScheduleAttr(joinSchedules(fusion, target, schedules));
    size_t sizes = rungs.size() - rungs.count({});
    return llvm::formatv("tuned{0}{1}, from {2}",
                         sizes > 1 ? llvm::formatv(" at {0} sizes", sizes).str()
                                   : "",
                         hasGain ? "" : " with no gain", path);
  }

  std::string attachNeighbour(mlir::func::FuncOp kernel, const KernelKey &key) {
    const Record *neighbour = findNeighbour(getWinners(key), key);
    if (!neighbour || !borrow(kernel, getWinner(*neighbour), target))
      return "";
    return llvm::formatv("borrowed from the tuned shape {0:$[x]} in {1}",
                         llvm::iterator_range(neighbour->key.kernel.shape),
                         path);
  }

private:
  void warn(const llvm::Twine &message) {
    mlir::emitWarning(mlir::UnknownLoc::get(context), message);
  }

  /// Those of the same structure and target.
  llvm::ArrayRef<Record> getWinners(const KernelKey &kernel) {
    auto [entry, isNew] = winners.try_emplace(kernel.structure);
    if (!isNew)
      return entry->second;
    auto onSkip = [&](size_t line, llvm::StringRef cause) {
      if (reportedLines.insert(line).second)
        warn(path + ":" + llvm::Twine(line) + ": skipped this line: " + cause);
    };
    RecordKey key{kernel, target.cpu, target.threads, fastMath, false, {}};
    entry->second =
        parseRecords(lines, onSkip, {kernel.structure, "\"winner\""});
    llvm::erase_if(entry->second, [&](const Record &record) {
      return !std::holds_alternative<Winner>(record.body) ||
             !record.key.hasSameTarget(key);
    });
    return entry->second;
  }

  llvm::ArrayRef<JsonLine> lines;
  const std::string &path;
  const TargetDescription &target;
  bool fastMath;
  mlir::MLIRContext *context;
  llvm::StringMap<std::vector<Record>> winners;
  llvm::DenseSet<size_t> reportedLines;
};

} // namespace

llvm::Expected<LookupResult>
applyTunedSchedules(mlir::func::FuncOp kernel, const Database &database,
                    const TargetDescription &target, bool fastMath) {
  llvm::Expected<std::string> text = database.readText();
  if (!text)
    return text.takeError();
  LookupResult result;
  std::vector<JsonLine> lines = splitJsonLines(*text);
  if (lines.empty())
    return result;
  if (llvm::Error error = checkIsDatabase(lines, database.getPath())) {
    mlir::emitWarning(mlir::UnknownLoc::get(kernel.getContext()),
                      llvm::toString(std::move(error)));
    return result;
  }

  Finder finder(lines, database.getPath(), target, fastMath,
                kernel.getContext());
  KernelKey key = KernelKey::get(kernel);
  auto open =
      llvm::filter_to_vector(listOps<FusionOp>(kernel), [](FusionOp fusion) {
        return !fusion.getScheduleAttr();
      });
  llvm::DenseSet<mlir::Operation *> checks = findChecks(kernel);
  auto credit = [&](FusionOp fusion, const std::string &origin) {
    if (!origin.empty() && fusion.getScheduleAttr())
      result.origins.try_emplace(fusion, origin);
  };
  auto tryWhole = [&](auto attach) {
    std::string origin = (finder.*attach)(kernel, key);
    for (FusionOp fusion : open)
      credit(fusion, origin);
    return !origin.empty();
  };
  auto tryEach = [&](auto attach) {
    for (FusionOp fusion : open) {
      if (fusion.getScheduleAttr())
        continue;
      mlir::OwningOpRef<mlir::func::FuncOp> alone = isolateFusion(fusion);
      KernelKey ownKey = KernelKey::get(*alone);
      if (ownKey.hash == key.hash)
        continue;
      std::string origin = (finder.*attach)(*alone, ownKey);
      fusion.setScheduleAttr(
          llvm::cast<FusionOp>(alone->front().front()).getScheduleAttr());
      credit(fusion, origin);
    }
    return !result.origins.empty() && llvm::all_of(open, [&](FusionOp fusion) {
      return result.origins.contains(fusion) || checks.contains(fusion);
    });
  };
  result.isTuned =
      tryWhole(&Finder::attachWinner) || tryEach(&Finder::attachWinner);
  if (!result.isTuned) {
    tryWhole(&Finder::attachNeighbour);
    tryEach(&Finder::attachNeighbour);
  }
  return result;
}

} // namespace tileweld
