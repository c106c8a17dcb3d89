#include "tileweld/Tuning/CandidateEvaluator.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace tileweld {

char CandidateError::ID;

/// In the order of `FailureKind`. The database stores these names.
constexpr std::array<llvm::StringLiteral, 6> kFailureNames = {
    "illegal", "compile error", "compile timeout",
    "crash",   "run timeout",   "wrong result"};

llvm::StringRef getName(FailureKind kind) {
  return kFailureNames[static_cast<size_t>(kind)];
}

std::optional<FailureKind> parseFailureKind(llvm::StringRef name) {
  for (auto [index, known] : llvm::enumerate(kFailureNames))
    if (name == known)
      return static_cast<FailureKind>(index);
  return std::nullopt;
}

void CandidateError::log(llvm::raw_ostream &os) const {
  os << getName(failure.kind) << ": " << failure.message;
}

llvm::Error catchFailure(llvm::Error error, std::optional<Failure> &failure) {
  return llvm::handleErrors(std::move(error), [&](CandidateError &caught) {
    failure = std::move(caught.failure);
  });
}

} // namespace tileweld
