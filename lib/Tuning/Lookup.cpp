#include "tileweld/Tuning/Lookup.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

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

/// Of equally near ones, the last.
static const Record *findNeighbour(llvm::ArrayRef<Record> winners,
                                   const KernelKey &key) {
  const Record *nearest = nullptr;
  double nearestDistance = std::log(kMaxNeighbourRatio);
  for (const Record &record : winners) {
    double distance = key.getDistance(record.key.kernel);
    if (record.isCurrent() && record.key.kernel.hash != key.hash &&
        distance <= nearestDistance)
      std::tie(nearest, nearestDistance) = std::pair(&record, distance);
  }
  return nearest;
}

/// Tile sizes fit one shape only, so it is the settings that are borrowed.
static bool borrow(mlir::func::FuncOp kernel, const Winner &neighbour,
                   const TargetDescription &target) {
  bool hasBorrowed = false;
  for (auto [fusion, choice] :
       llvm::zip(kernel.getOps<FusionOp>(), neighbour.choices)) {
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

llvm::Expected<LookupResult>
applyTunedSchedules(mlir::func::FuncOp kernel, const Database &database,
                    const TargetDescription &target, bool fastMath) {
  llvm::Expected<std::string> text = database.readText();
  if (!text)
    return text.takeError();
  if (text->empty())
    return LookupResult();

  const std::string &path = database.getPath();
  auto warn = [&](const llvm::Twine &message) {
    mlir::emitWarning(mlir::UnknownLoc::get(kernel.getContext()), message);
  };
  auto onSkip = [&](size_t line, llvm::StringRef cause) {
    warn(path + ":" + llvm::Twine(line) + ": skipped this line: " + cause);
  };
  RecordKey key{
      KernelKey::get(kernel), target.cpu, target.threads, fastMath, false, {}};
  std::vector<Record> winners =
      parseRecords(*text, onSkip, {key.kernel.structure, "\"winner\""});
  llvm::erase_if(winners, [&](const Record &record) {
    return !std::holds_alternative<Winner>(record.body) ||
           !record.key.hasSameTarget(key);
  });

  for (const Record &record : llvm::reverse(winners)) {
    if (record.key.kernel.hash != key.kernel.hash)
      continue;
    llvm::Error error = attach(kernel, record, target);
    if (!error)
      return LookupResult{true, (getWinner(record).hasGain
                                     ? "tuned, from "
                                     : "tuned with no gain, from ") +
                                    path};
    warn(path + ": this kernel's record is not used: " +
         llvm::toString(std::move(error)) + "; tune the kernel again");
  }
  const Record *neighbour = findNeighbour(winners, key.kernel);
  if (!neighbour || !borrow(kernel, getWinner(*neighbour), target))
    return LookupResult();
  return LookupResult{
      false,
      llvm::formatv("borrowed from the tuned shape {0:$[x]} in {1}",
                    llvm::iterator_range(neighbour->key.kernel.shape), path)};
}

} // namespace tileweld
