#include "tileweld/Tuning/Search.h"

#include "Strategies.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <array>
#include <cmath>

namespace tileweld {

/// In the order of `SearchKind`.
constexpr std::array<llvm::StringLiteral, 5> kSearchNames = {
    "model", "ga", "rl", "random", "exhaustive"};

llvm::StringRef getName(SearchKind kind) {
  return kSearchNames[static_cast<size_t>(kind)];
}

llvm::Expected<SearchKind> parseSearchKind(llvm::StringRef name) {
  for (auto [index, known] : llvm::enumerate(kSearchNames))
    if (name == known)
      return static_cast<SearchKind>(index);
  return llvm::createStringError("no tuner is named '" + name +
                                 "'; choose one of " +
                                 llvm::join(kSearchNames, ", "));
}

double getClippedLog(double ratio) { return std::min(std::log(ratio), 0.5); }

void History::add(CandidateId candidate, double ratio) {
  auto [position, isNew] =
      positions.try_emplace(candidate, observations.size());
  if (isNew) {
    observations.push_back({candidate, ratio});
    return;
  }
  Observation &known = observations[position->second];
  double logSum = known.races * std::log(known.ratio) + std::log(ratio);
  known.ratio = std::exp(logSum / ++known.races);
}

std::vector<Observation> History::getBest(size_t count) const {
  std::vector<Observation> best = observations;
  llvm::erase_if(best, [](Observation seen) { return std::isinf(seen.ratio); });
  std::ranges::stable_sort(best, {}, &Observation::ratio);
  best.resize(std::min(count, best.size()));
  return best;
}

bool Batch::isFresh(CandidateId id) const {
  return !history.contains(id) && !llvm::is_contained(chosen, id);
}

bool Batch::add(CandidateId id) {
  if (isFull() || !isFresh(id))
    return false;
  chosen.push_back(id);
  return true;
}

std::vector<CandidateId> Search::propose(const History &history, size_t count) {
  Batch batch(history, count);
  for (CandidateId seed : start.seeds)
    batch.add(seed);
  if (!batch.isFull())
    fill(batch);
  if (!batch.isFull()) {
    std::vector<CandidateId> rest = space.rankByEstimate();
    std::ranges::shuffle(rest, random);
    for (CandidateId id : rest)
      batch.add(id);
  }
  return batch.getChosen().vec();
}

namespace {

class RandomSearch : public Search {
public:
  RandomSearch(SearchSpace &space, SearchStart start, uint64_t seed)
      : Search(space, std::move(start), seed) {}

private:
  void fill(Batch &) override {}
};

/// Goes in the analytic model's order, so that a run cut short is still useful.
class ExhaustiveSearch : public Search {
public:
  ExhaustiveSearch(SearchSpace &space, SearchStart start, uint64_t seed)
      : Search(space, std::move(start), seed) {
    space.listWhole();
    order = space.rankByEstimate();
  }

private:
  void fill(Batch &batch) override {
    for (CandidateId id : order)
      batch.add(id);
  }

  std::vector<CandidateId> order;
};

} // namespace

std::unique_ptr<Search> Search::create(SearchKind kind, SearchSpace &space,
                                       SearchStart start, uint64_t seed) {
  switch (kind) {
  case SearchKind::Model:
    return createModelSearch(space, std::move(start), seed);
  case SearchKind::Genetic:
    return createGeneticSearch(space, std::move(start), seed);
  case SearchKind::Policy:
    return createPolicySearch(space, std::move(start), seed);
  case SearchKind::Random:
    return std::make_unique<RandomSearch>(space, std::move(start), seed);
  case SearchKind::Exhaustive:
    return std::make_unique<ExhaustiveSearch>(space, std::move(start), seed);
  }
  llvm_unreachable("unknown search");
}

} // namespace tileweld
