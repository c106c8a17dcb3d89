// A steady-state genetic search. The fastest candidates so far are the parents,
// and the cost model picks which of their offspring are worth a trial.

#include "CostModel.h"
#include "Strategies.h"

#include "llvm/ADT/STLExtras.h"

namespace tileweld {
namespace {

constexpr size_t kParents = 8;
constexpr size_t kOffspring = 32;
/// The chance of one more mutation, after crossover and after each mutation.
constexpr double kMutationRate = 0.5;

class GeneticSearch : public Search {
public:
  GeneticSearch(SearchSpace &space, SearchStart start, uint64_t seed)
      : Search(space, std::move(start), seed) {}

private:
  void fill(Batch &batch) override;
  CandidateId holdTournament(llvm::ArrayRef<Observation> parents);
  CandidateId breed(llvm::ArrayRef<Observation> parents);
};

} // namespace

/// The faster of two; `parents` is sorted.
CandidateId GeneticSearch::holdTournament(llvm::ArrayRef<Observation> parents) {
  size_t first = drawIndex(random, parents.size());
  size_t second = drawIndex(random, parents.size());
  return parents[std::min(first, second)].candidate;
}

CandidateId GeneticSearch::breed(llvm::ArrayRef<Observation> parents) {
  CandidateId mother = holdTournament(parents);
  SchedulePoint genes = space.getPoint(mother);
  for (auto [gene, fathers] :
       llvm::zip_equal(genes, space.getPoint(holdTournament(parents))))
    if (drawIndex(random, 2))
      gene = fathers;
  CandidateId child = space.find(genes).value_or(mother);
  while (drawFraction(random) < kMutationRate)
    child = space.mutate(child, random);
  return child;
}

void GeneticSearch::fill(Batch &batch) {
  addOpeningCandidates(space, batch, random);
  if (batch.isFull())
    return;

  const History &history = batch.getHistory();
  std::vector<Observation> parents = history.getBest(kParents);
  Batch brood(history, kOffspring);
  for (size_t tries = 0; tries < 8 * kOffspring && !brood.isFull(); ++tries)
    brood.add(breed(parents));

  CostModel model(space, history.getObservations(), start.priors, random());
  std::vector<std::pair<double, CandidateId>> ranked;
  for (auto [cost, id] :
       llvm::zip_equal(model.predict(brood.getChosen()), brood.getChosen()))
    ranked.emplace_back(cost, id);
  llvm::sort(ranked);
  for (auto [cost, id] : ranked)
    batch.add(id);
}

std::unique_ptr<Search> createGeneticSearch(SearchSpace &space,
                                            SearchStart start, uint64_t seed) {
  return std::make_unique<GeneticSearch>(space, std::move(start), seed);
}

} // namespace tileweld
