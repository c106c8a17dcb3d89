// The compile-job server. docs/server.md describes its protocol.

#ifndef TILEWELD_SERVER_SERVER_H
#define TILEWELD_SERVER_SERVER_H

#include "llvm/Support/Error.h"

#include <optional>
#include <string>

namespace tileweld {

struct ServerOptions {
  /// These two apply where a job names none.
  std::string target = "native";
  unsigned threads = 0;
  bool fastMath = false;
  /// Applies where the client names no bank; empty for the default one.
  std::string databasePath;
  bool useDatabase = true;
  /// A worker that takes longer for a job, its tuning aside, is killed.
  double timeoutSeconds = 300;
  /// The tuning of one kernel ends at either limit.
  double tuneSeconds = 60;
  std::optional<unsigned> trials;
};

struct Connection {
  int input = 0;
  int output = 1;
  /// Whether to speak MindSpore's framing, which includes the `AKG/` exchange.
  bool isFramed = false;
};

/// Answers requests until the client is done. A bad request is no error.
llvm::Error serve(const ServerOptions &options, const Connection &connection);

/// The main loop of `tileweld-serve --worker`, which only a server starts.
void runServerWorker();

} // namespace tileweld

#endif // TILEWELD_SERVER_SERVER_H
