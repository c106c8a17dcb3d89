// The candidates that a search chooses from, whatever the target.

#ifndef TILEWELD_TUNING_SEARCHSPACE_H
#define TILEWELD_TUNING_SEARCHSPACE_H

#include "tileweld/Schedule/ScheduleSpace.h"

#include "llvm/ADT/StringMap.h"

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace tileweld {

using Random = std::mt19937_64;

/// A uniform draw from `0` to `count - 1`.
inline size_t drawIndex(Random &random, size_t count) {
  return std::uniform_int_distribution<size_t>(0, count - 1)(random);
}

/// A uniform draw from `[0, 1)`.
inline double drawFraction(Random &random) {
  return std::uniform_real_distribution<double>()(random);
}

/// The knobs that a schedule turns away from the default, with their values.
/// Unlike tile sizes, these keep their meaning on a fusion of another shape.
using KnobSettings = std::map<std::string, int64_t>;

/// Moves each knob that `settings` names to its nearest value.
SchedulePoint applySettings(llvm::ArrayRef<Knob> knobs, SchedulePoint point,
                            const KnobSettings &settings);

/// Calls `visit` with every combination of the knobs' values.
void forEachPoint(llvm::ArrayRef<Knob> knobs,
                  llvm::function_ref<void(const SchedulePoint &)> visit);

/// A legal schedule, with what is known about it before it is built.
struct Candidate {
  std::string schedule;
  double estimateSeconds = 0;
  std::vector<float> features;
};

using CandidateId = unsigned;
constexpr CandidateId kDefaultCandidate = 0;

/// Numbers the distinct legal schedules of a product of knobs. A small space is
/// listed whole. A large one starts as a sample and grows as searches walk it.
class SearchSpace {
public:
  /// Gives nothing for illegal settings. Empty settings must be legal.
  using Describe =
      std::function<std::optional<Candidate>(const KnobSettings &)>;

  SearchSpace(std::vector<Knob> knobs, SchedulePoint defaultPoint,
              Describe describe);

  llvm::ArrayRef<Knob> getKnobs() const { return knobs; }
  /// The combinations of knob values, legal or not.
  double countPoints() const;
  /// The candidates met so far.
  size_t size() const { return entries.size(); }
  bool isListedWhole() const { return listedWhole; }
  void listWhole();

  const Candidate &operator[](CandidateId id) const {
    return entries[id].candidate;
  }
  const SchedulePoint &getPoint(CandidateId id) const {
    return entries[id].point;
  }
  KnobSettings getSettings(CandidateId id) const {
    return getSettings(getPoint(id));
  }
  /// All candidates met so far, the analytically fastest first.
  std::vector<CandidateId> rankByEstimate() const;

  std::optional<CandidateId> find(const SchedulePoint &point);
  std::optional<CandidateId> findNearest(const KnobSettings &settings);
  /// The candidates that differ from `id` in one knob.
  std::vector<CandidateId> getNeighbours(CandidateId id);
  /// Turns a random knob to the next value that gives another legal schedule.
  /// Returns `id` if it finds none.
  CandidateId mutate(CandidateId id, Random &random);

private:
  struct Entry {
    Candidate candidate;
    SchedulePoint point;
  };

  KnobSettings getSettings(const SchedulePoint &point) const;
  std::optional<CandidateId> add(const SchedulePoint &point);
  void listSample();

  std::vector<Knob> knobs;
  SchedulePoint defaultPoint;
  Describe describe;
  bool listedWhole = false;
  std::deque<Entry> entries;
  llvm::StringMap<CandidateId> bySchedule;
  std::map<SchedulePoint, std::optional<CandidateId>> byPoint;
};

} // namespace tileweld

#endif // TILEWELD_TUNING_SEARCHSPACE_H
