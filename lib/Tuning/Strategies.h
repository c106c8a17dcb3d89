// The searches that have a file of their own, and what they share.

#ifndef TILEWELD_TUNING_STRATEGIES_H
#define TILEWELD_TUNING_STRATEGIES_H

#include "tileweld/Tuning/Search.h"

#include <memory>

namespace tileweld {

std::unique_ptr<Search> createModelSearch(SearchSpace &space, SearchStart start,
                                          uint64_t seed);
std::unique_ptr<Search> createGeneticSearch(SearchSpace &space,
                                            SearchStart start, uint64_t seed);
std::unique_ptr<Search> createPolicySearch(SearchSpace &space,
                                           SearchStart start, uint64_t seed);

/// Until there is enough to learn from, fills `batch` with candidates that the
/// analytic model ranks high and that are unlike each other.
void addOpeningCandidates(const SearchSpace &space, Batch &batch,
                          Random &random);

/// The logarithm of a ratio to the default, cut off above: how slow a slow or
/// failed candidate is says nothing about where the fast ones are.
double getClippedLog(double ratio);

} // namespace tileweld

#endif // TILEWELD_TUNING_STRATEGIES_H
