// The default search: local search and annealing, filtered by a cost model.

#include "CostModel.h"
#include "Strategies.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"

#include <array>
#include <cmath>

namespace tileweld {
namespace {

constexpr unsigned kChains = 48;
constexpr unsigned kAnnealingSteps = 12;
/// In the units of the model: at first, a move that costs 10% is often taken.
constexpr double kStartTemperature = 0.1;
/// What a candidate whose knob values are all untried may be predicted to lose.
constexpr double kCuriosity = 0.1;
constexpr double kExploringCuriosity = 0.4;

/// Candidates with their predicted times.
using Pool = llvm::MapVector<CandidateId, double>;

class ModelSearch : public Search {
public:
  ModelSearch(SearchSpace &space, SearchStart start, uint64_t seed)
      : Search(space, std::move(start), seed) {}

private:
  void fill(Batch &batch) override;
  Pool scoreNeighbours(const CostModel &model,
                       llvm::ArrayRef<Observation> centres);
  Pool anneal(const CostModel &model, llvm::ArrayRef<Observation> best);
  std::vector<std::vector<unsigned>> countValueUses(const Batch &batch) const;
  bool addBest(Batch &batch, const Pool &pool, double curiosity) const;

  /// Which kind of proposal comes next.
  size_t turn = 0;
};

} // namespace

Pool ModelSearch::scoreNeighbours(const CostModel &model,
                                  llvm::ArrayRef<Observation> centres) {
  std::vector<CandidateId> neighbours;
  for (const Observation &centre : centres)
    llvm::append_range(neighbours, space.getNeighbours(centre.candidate));
  Pool pool;
  for (auto [id, cost] : llvm::zip_equal(neighbours, model.predict(neighbours)))
    pool[id] = cost;
  return pool;
}

/// Returns all that the chains met. They move in step, since the model is far
/// quicker on many rows at once.
Pool ModelSearch::anneal(const CostModel &model,
                         llvm::ArrayRef<Observation> best) {
  std::vector<CandidateId> chains;
  for (const Observation &seen : best)
    chains.push_back(seen.candidate);
  while (chains.size() < kChains)
    chains.push_back(drawIndex(random, space.size()));
  std::vector<double> costs = model.predict(chains);

  Pool met;
  for (unsigned step = 0; step < kAnnealingSteps; ++step) {
    double temperature =
        kStartTemperature * (kAnnealingSteps - step) / kAnnealingSteps;
    std::vector<CandidateId> moves = chains;
    for (CandidateId &move : moves)
      move = space.mutate(move, random);
    for (auto [chain, cost, move, moveCost] :
         llvm::zip_equal(chains, costs, moves, model.predict(moves))) {
      met[move] = moveCost;
      if (drawFraction(random) < std::exp((cost - moveCost) / temperature))
        std::tie(chain, cost) = std::pair(move, moveCost);
    }
  }
  return met;
}

/// For each value of each knob, how many trials have it or are about to.
std::vector<std::vector<unsigned>>
ModelSearch::countValueUses(const Batch &batch) const {
  std::vector<std::vector<unsigned>> uses;
  for (const Knob &knob : space.getKnobs())
    uses.emplace_back(knob.values.size());
  auto count = [&](CandidateId id) {
    for (auto [counts, position] : llvm::zip_equal(uses, space.getPoint(id)))
      ++counts[position];
  };
  for (const Observation &seen : batch.getHistory().getObservations())
    count(seen.candidate);
  llvm::for_each(batch.getChosen(), count);
  return uses;
}

/// Trees have no opinion on values that they never saw, so those get a bonus.
bool ModelSearch::addBest(Batch &batch, const Pool &pool,
                          double curiosity) const {
  std::vector<std::vector<unsigned>> uses = countValueUses(batch);
  std::optional<CandidateId> best;
  double bestCost = INFINITY;
  for (auto [id, predicted] : pool) {
    double novelty = 0;
    for (auto [counts, position] : llvm::zip_equal(uses, space.getPoint(id)))
      novelty += 1.0 / (1 + counts[position]);
    double cost =
        predicted - curiosity * novelty / static_cast<double>(uses.size());
    if (cost < bestCost && batch.isFresh(id))
      std::tie(best, bestCost) = std::pair(id, cost);
  }
  return best && batch.add(*best);
}

void ModelSearch::fill(Batch &batch) {
  addOpeningCandidates(space, batch, random);
  if (batch.isFull())
    return;

  const History &history = batch.getHistory();
  CostModel model(space, history.getObservations(), start.priors, random());
  std::vector<Observation> best = history.getBest(3);
  Pool descent = scoreNeighbours(model, best.front());
  Pool local = scoreNeighbours(model, best);
  Pool global = anneal(model, best);
  const std::array<std::pair<const Pool *, double>, 4> turns = {
      {{&descent, kCuriosity},
       {&global, kCuriosity},
       {&local, kCuriosity},
       {&global, kExploringCuriosity}}};
  while (!batch.isFull()) {
    auto [pool, curiosity] = turns[turn++ % turns.size()];
    if (!addBest(batch, *pool, curiosity) && !addBest(batch, global, curiosity))
      return;
  }
}

std::unique_ptr<Search> createModelSearch(SearchSpace &space, SearchStart start,
                                          uint64_t seed) {
  return std::make_unique<ModelSearch>(space, std::move(start), seed);
}

} // namespace tileweld
