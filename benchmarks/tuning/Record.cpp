// Times every schedule of a table.

#include "Table.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <chrono>

namespace tileweld {

constexpr size_t kBatchSize = 8;
/// The best of hundreds of single timings would be mostly luck, so whatever
/// comes near the best is timed in this many separate races.
constexpr size_t kPasses = 3;
constexpr double kNear = 1.15;

/// The candidates of the next pass; none if the table is complete.
static std::vector<CandidateId> findPending(Table &table) {
  const SearchSpace &space = table.getFamily().space;
  double best = 1;
  for (CandidateId id = 1; id < space.size(); ++id)
    best = std::min(best, table.getRatio(id));
  std::vector<CandidateId> pending;
  for (size_t pass = 0; pass < kPasses && pending.empty(); ++pass)
    for (CandidateId id = 1; id < space.size(); ++id)
      if (table.ratios[space[id].schedule].size() == pass &&
          (pass == 0 || table.getRatio(id) < kNear * best))
        pending.push_back(id);
  return pending;
}

static llvm::Error timeBatch(Table &table, CandidateEvaluator &evaluator,
                             llvm::ArrayRef<CandidateId> batch,
                             Random &random) {
  auto candidates = llvm::map_to_vector(
      batch, [&](CandidateId id) { return table.getCandidate(id); });
  auto results = race(evaluator, table.getCandidate(kDefaultCandidate),
                      candidates, random);
  if (!results)
    return results.takeError();
  for (auto [id, result] : llvm::zip_equal(batch, *results)) {
    if (result.failure)
      return llvm::createStringError(result.failure->message + "\n  " +
                                     result.failure->command);
    table.ratios[table.getFamily().space[id].schedule].push_back(result.ratio);
  }
  return llvm::Error::success();
}

llvm::Expected<bool> record(Table &table, double seconds, bool buildOnly) {
  auto end =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::vector<CandidateId> pending = findPending(table);
  if (pending.empty() || seconds <= 0)
    return pending.empty();
  auto evaluator = table.createEvaluator();
  if (!evaluator)
    return evaluator.takeError();

  Random random(pending.size());
  std::ranges::shuffle(pending, random);
  while (!pending.empty() && std::chrono::steady_clock::now() < end) {
    std::vector<CandidateId> batch =
        llvm::ArrayRef(pending).take_back(kBatchSize).vec();
    pending.resize(pending.size() - batch.size());
    if (llvm::Error error =
            buildOnly
                ? (*evaluator)
                      ->prepare(llvm::map_to_vector(
                          batch,
                          [&](auto id) { return table.getCandidate(id); }))
                : timeBatch(table, **evaluator, batch, random))
      return error;
    if (pending.empty() && !buildOnly)
      std::ranges::shuffle(pending = findPending(table), random);
  }
  if (llvm::Error error = table.save())
    return error;
  return pending.empty();
}

} // namespace tileweld
