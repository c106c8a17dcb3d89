// A policy-gradient search. The policy is a softmax over the legal candidates,
// linear in named features, so that its weights carry over to other shapes.

#include "Strategies.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace tileweld {
namespace {

/// A fresh policy follows the analytic model.
constexpr llvm::StringLiteral kEstimateFeature = "estimate";
constexpr double kFreshEstimateWeight = -1.5;
constexpr double kLearningRate = 0.5;
constexpr double kEntropyBonus = 0.02;
/// Saved weights shrink by this much on each new kernel, so that they stay
/// bounded and old evidence fades.
constexpr double kRetention = 0.8;
/// Differences in reward below this are noise.
constexpr double kMinRewardSpread = 0.02;

using Vector = std::vector<double>;

class PolicySearch : public Search {
public:
  PolicySearch(SearchSpace &space, SearchStart start, uint64_t seed);
  PolicyWeights getWeights(const History &history) override;

private:
  void fill(Batch &batch) override;
  void addFeature(const llvm::Twine &name, Vector column);
  void addStandardized(const llvm::Twine &name, double scale,
                       llvm::function_ref<double(const Candidate &)> get);
  Vector getLogits() const;
  void learn(const History &history);

  /// The candidates that the policy ranges over.
  size_t count;
  std::vector<std::string> names;
  /// For each feature, its value on each candidate.
  std::vector<Vector> columns;
  Vector weights;
  /// How much of the history has been learnt; the default teaches nothing.
  size_t learnt = 1;
};

} // namespace

static std::pair<double, double> getMeanAndSpread(const Vector &values) {
  double sum = 0;
  double squares = 0;
  for (double value : values) {
    sum += value;
    squares += value * value;
  }
  auto count = static_cast<double>(values.size());
  double mean = sum / count;
  return {mean, std::sqrt(std::max(squares / count - mean * mean, 0.0))};
}

static Vector softmax(Vector logits) {
  double largest = *llvm::max_element(logits);
  double sum = 0;
  for (double &logit : logits)
    sum += logit = std::exp(logit - largest);
  for (double &logit : logits)
    logit /= sum;
  return logits;
}

PolicySearch::PolicySearch(SearchSpace &space, SearchStart start, uint64_t seed)
    : Search(space, std::move(start), seed), count(space.size()) {
  addStandardized(kEstimateFeature, 1, [&](const Candidate &candidate) {
    return getClippedLog(candidate.estimateSeconds /
                         space[kDefaultCandidate].estimateSeconds);
  });
  // The derived features are many and alike; together they count as one.
  size_t derived = space[kDefaultCandidate].features.size();
  for (size_t index = 0; index < derived; ++index)
    addStandardized(
        "feature " + llvm::Twine(index), 1 / std::sqrt(derived),
        [&](const Candidate &candidate) { return candidate.features[index]; });
  for (auto [index, knob] : llvm::enumerate(space.getKnobs())) {
    for (auto [position, value] : llvm::enumerate(knob.values)) {
      Vector column(count);
      for (CandidateId id = 0; id < count; ++id)
        column[id] = space.getPoint(id)[index] == position;
      addFeature(knob.name + "=" + llvm::Twine(value), std::move(column));
    }
  }
}

void PolicySearch::addFeature(const llvm::Twine &name, Vector column) {
  names.push_back(name.str());
  columns.push_back(std::move(column));
  double fresh = names.back() == kEstimateFeature ? kFreshEstimateWeight : 0;
  auto saved = start.weights.find(names.back());
  weights.push_back(saved == start.weights.end()
                        ? fresh
                        : std::lerp(fresh, saved->second, kRetention));
}

void PolicySearch::addStandardized(
    const llvm::Twine &name, double scale,
    llvm::function_ref<double(const Candidate &)> get) {
  Vector column(count);
  for (CandidateId id = 0; id < count; ++id)
    column[id] = get(space[id]);
  auto [mean, spread] = getMeanAndSpread(column);
  // Also false for a NaN.
  if (!(spread > 1e-4))
    return;
  for (double &value : column)
    value = scale * (value - mean) / spread;
  addFeature(name, std::move(column));
}

Vector PolicySearch::getLogits() const {
  Vector logits(count);
  for (auto [weight, column] : llvm::zip_equal(weights, columns))
    for (auto [logit, value] : llvm::zip_equal(logits, column))
      logit += weight * value;
  return logits;
}

/// One step of REINFORCE on the new trials, against the mean reward so far.
void PolicySearch::learn(const History &history) {
  llvm::ArrayRef<Observation> trials = history.getObservations();
  if (learnt == trials.size())
    return;
  Vector rewards;
  for (const Observation &trial : trials)
    rewards.push_back(-getClippedLog(trial.ratio));
  auto [baseline, spread] = getMeanAndSpread(rewards);

  Vector advantages(count);
  double total = 0;
  for (; learnt < trials.size(); ++learnt)
    if (CandidateId id = trials[learnt].candidate; id < count)
      total += advantages[id] =
          (rewards[learnt] - baseline) / std::max(spread, kMinRewardSpread);

  // The gradient with respect to each logit, then by the chain rule each
  // weight.
  Vector chances = softmax(getLogits());
  auto getSurprise = [](double chance) { return -std::log(chance + 1e-300); };
  double entropy = 0;
  for (double chance : chances)
    entropy += chance * getSurprise(chance);
  Vector gradient;
  for (auto [advantage, chance] : llvm::zip_equal(advantages, chances))
    gradient.push_back(advantage - total * chance +
                       kEntropyBonus * chance *
                           (getSurprise(chance) - entropy));
  for (auto [weight, column] : llvm::zip_equal(weights, columns))
    for (auto [slope, value] : llvm::zip_equal(gradient, column))
      weight += kLearningRate * slope * value;
}

void PolicySearch::fill(Batch &batch) {
  learn(batch.getHistory());
  // Sorting by logit plus Gumbel noise draws from the softmax without
  // replacement.
  std::extreme_value_distribution<double> gumbel;
  std::vector<std::pair<double, CandidateId>> draws;
  for (auto [id, logit] : llvm::enumerate(getLogits()))
    draws.emplace_back(-(logit + gumbel(random)), id);
  llvm::sort(draws);
  for (auto [key, id] : draws)
    batch.add(id);
}

PolicyWeights PolicySearch::getWeights(const History &history) {
  learn(history);
  PolicyWeights all = start.weights;
  for (auto [name, weight] : llvm::zip_equal(names, weights))
    all[name] = weight;
  return all;
}

std::unique_ptr<Search> createPolicySearch(SearchSpace &space,
                                           SearchStart start, uint64_t seed) {
  return std::make_unique<PolicySearch>(space, std::move(start), seed);
}

} // namespace tileweld
