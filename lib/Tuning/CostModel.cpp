#include "CostModel.h"

#include "Strategies.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"

#include <xgboost/c_api.h>

#include <array>
#include <cmath>

namespace tileweld {

constexpr int kRounds = 32;
constexpr float kPriorWeight = 0.2F;
/// Shallow trees on few columns each, since there are only tens of rows.
constexpr std::array<std::pair<const char *, const char *>, 10> kParameters = {{
    {"objective", "reg:squarederror"},
    {"tree_method", "exact"},
    {"base_score", "0"},
    {"max_depth", "3"},
    {"eta", "0.2"},
    {"min_child_weight", "0.5"},
    {"colsample_bytree", "0.5"},
    {"subsample", "0.9"},
    {"nthread", "1"},
    {"verbosity", "0"},
}};

/// No input of a user reaches XGBoost, so only a bug here makes it fail.
static void check(int status) {
  if (status != 0)
    llvm::reportFatalInternalError(llvm::Twine("XGBoost: ") +
                                   XGBGetLastError());
}

double CostModel::getLogEstimate(CandidateId id) const {
  return getClippedLog(space[id].estimateSeconds /
                       space[kDefaultCandidate].estimateSeconds);
}

/// A least-squares line, drawn towards a slope of 1 while evidence is thin.
void CostModel::fitAnalyticPart(llvm::ArrayRef<Observation> measured) {
  constexpr double kFaith = 0.02;
  auto count = static_cast<double>(measured.size());
  double meanX = 0;
  double meanY = 0;
  for (const Observation &seen : measured) {
    meanX += getLogEstimate(seen.candidate) / count;
    meanY += getClippedLog(seen.ratio) / count;
  }
  double covariance = kFaith;
  double variance = kFaith;
  for (const Observation &seen : measured) {
    double x = getLogEstimate(seen.candidate) - meanX;
    covariance += x * (getClippedLog(seen.ratio) - meanY);
    variance += x * x;
  }
  trust = std::clamp(covariance / variance, 0.0, 1.5);
  offset = meanY - trust * meanX;
}

double CostModel::predictAnalyticPart(CandidateId id) const {
  return offset + trust * getLogEstimate(id);
}

CostModel::Handle
CostModel::createMatrix(llvm::ArrayRef<CandidateId> candidates) const {
  std::vector<float> cells;
  for (CandidateId id : candidates) {
    cells.push_back(static_cast<float>(getLogEstimate(id)));
    for (unsigned position : space.getPoint(id))
      cells.push_back(static_cast<float>(position));
    for (float feature : space[id].features)
      cells.push_back(std::isfinite(feature) ? feature : NAN);
  }
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromMat_omp(cells.data(), candidates.size(),
                                   cells.size() / candidates.size(),
                                   /*missing=*/NAN, &matrix, /*nthread=*/1));
  return {matrix, XGDMatrixFree};
}

CostModel::CostModel(const SearchSpace &space,
                     llvm::ArrayRef<Observation> measured,
                     llvm::ArrayRef<Observation> priors, uint64_t seed)
    : space(space), booster(nullptr, XGBoosterFree) {
  fitAnalyticPart(measured);
  std::vector<CandidateId> rows;
  std::vector<float> labels;
  for (const Observation &seen :
       llvm::concat<const Observation>(measured, priors)) {
    rows.push_back(seen.candidate);
    labels.push_back(static_cast<float>(getClippedLog(seen.ratio) -
                                        predictAnalyticPart(seen.candidate)));
  }
  std::vector<float> weights(measured.size(), 1);
  weights.resize(rows.size(), kPriorWeight);

  Handle matrix = createMatrix(rows);
  DMatrixHandle data = matrix.get();
  check(XGDMatrixSetFloatInfo(data, "label", labels.data(), rows.size()));
  check(XGDMatrixSetFloatInfo(data, "weight", weights.data(), rows.size()));
  BoosterHandle created = nullptr;
  check(XGBoosterCreate(&data, 1, &created));
  booster.reset(created);
  for (auto [name, value] : kParameters)
    check(XGBoosterSetParam(created, name, value));
  check(XGBoosterSetParam(created, "seed",
                          std::to_string(seed % INT32_MAX).c_str()));
  for (int round = 0; round < kRounds; ++round)
    check(XGBoosterUpdateOneIter(created, round, data));
}

std::vector<double>
CostModel::predict(llvm::ArrayRef<CandidateId> candidates) const {
  if (candidates.empty())
    return {};
  constexpr const char *kRequest =
      R"({"type": 0, "training": false, "iteration_begin": 0,)"
      R"( "iteration_end": 0, "strict_shape": false})";
  Handle matrix = createMatrix(candidates);
  const bst_ulong *shape = nullptr;
  bst_ulong rank = 0;
  const float *corrections = nullptr;
  check(XGBoosterPredictFromDMatrix(booster.get(), matrix.get(), kRequest,
                                    &shape, &rank, &corrections));
  std::vector<double> predictions;
  for (auto [row, id] : llvm::enumerate(candidates))
    predictions.push_back(predictAnalyticPart(id) + corrections[row]);
  return predictions;
}

} // namespace tileweld
