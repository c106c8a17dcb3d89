// What the tuner asks of whoever builds and times its candidates.

#ifndef TILEWELD_TUNING_CANDIDATEEVALUATOR_H
#define TILEWELD_TUNING_CANDIDATEEVALUATOR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tileweld {

/// A printed `#tw.schedule` for each fusion of a kernel. As text, a candidate
/// can go to another process, another host or a table.
using Schedules = std::vector<std::string>;

enum class FailureKind : uint8_t {
  Illegal,
  CompileError,
  CompileTimeout,
  Crash,
  RunTimeout,
  WrongResult,
};

llvm::StringRef getName(FailureKind kind);
std::optional<FailureKind> parseFailureKind(llvm::StringRef name);

struct Failure {
  FailureKind kind = FailureKind::Illegal;
  std::string message;
  /// A shell command that shows the failure again, if there is one.
  std::string command = {};
};

/// An error that is the candidate's fault, so that tuning goes on. Any other
/// error of an evaluator, such as a full disk, says nothing about a candidate.
class CandidateError : public llvm::ErrorInfo<CandidateError> {
public:
  static char ID; // NOLINT(readability-identifier-naming): LLVM's name.

  explicit CandidateError(Failure failure) : failure(std::move(failure)) {}
  void log(llvm::raw_ostream &os) const override;
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  Failure failure;
};

/// Moves a `CandidateError` into `failure`, and passes any other error on.
llvm::Error catchFailure(llvm::Error error, std::optional<Failure> &failure);

/// Builds, checks and times the candidates of one kernel.
class CandidateEvaluator {
public:
  virtual ~CandidateEvaluator() = default;

  /// Announces the candidates that are sampled next, so that they can be built
  /// together. Their own failures wait for `sample`.
  virtual llvm::Error prepare(llvm::ArrayRef<Schedules> candidates) = 0;

  /// The seconds that one call takes, from about `seconds` of calling. A
  /// candidate whose results are wrong gets a `CandidateError`, never a time.
  virtual llvm::Expected<double> sample(const Schedules &candidate,
                                        double seconds) = 0;
};

} // namespace tileweld

#endif // TILEWELD_TUNING_CANDIDATEEVALUATOR_H
