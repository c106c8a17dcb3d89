// The lines of a tuning database. docs/tuning.md describes the format.

#ifndef TILEWELD_TUNING_RECORD_H
#define TILEWELD_TUNING_RECORD_H

#include "tileweld/Tuning/KernelKey.h"
#include "tileweld/Tuning/Tuner.h"

#include <string>
#include <variant>
#include <vector>

namespace tileweld {

constexpr int kDatabaseVersion = 1;

/// What was measured, and how.
struct RecordKey {
  /// Whether the two compile for the same processor, threads and numerics.
  bool hasSameTarget(const RecordKey &other) const {
    return target == other.target && threads == other.threads &&
           fastMath == other.fastMath;
  }
  /// Equal for two keys just if their measurements stand for each other.
  std::string getIdentity() const;

  KernelKey kernel;
  std::string target;
  int64_t threads = 1;
  bool fastMath = false;
  bool coldCache = false;
  /// The values of the symbolic extents.
  std::vector<int64_t> dims;
};

/// Ends a run. With no gain it holds the defaults.
struct Winner {
  /// The kernel's name, for people.
  std::string name;
  std::string tuner;
  int64_t trials = 0;
  bool hasGain = false;
  MedianTime defaultTime;
  MedianTime bestTime;
  /// A plain memory stream of as many bytes.
  double streamSeconds = 0;
  Choices choices;
};

/// What the `rl` search knew of one loop shape after this kernel.
struct Policy {
  std::string loopShape;
  PolicyWeights weights;
};

struct Record {
  using Body = std::variant<Trial, Winner, Policy>;

  /// Stamped with the time and this version of the schedules.
  static Record create(RecordKey key, Body body);
  static llvm::Expected<Record> parse(llvm::StringRef line);
  /// One line of JSON, without the line break.
  std::string print() const;

  /// Whether its schedules still mean what they did.
  bool isCurrent() const { return scheduleVersion == kScheduleVersion; }

  RecordKey key;
  Body body;
  int64_t scheduleVersion = kScheduleVersion;
  /// Seconds since 1970.
  int64_t time = 0;
};

/// Whether `line` is a whole record of some release, even if this one cannot
/// parse it.
bool hasFormatVersion(llvm::StringRef line);

} // namespace tileweld

#endif // TILEWELD_TUNING_RECORD_H
