// The lines with which MindSpore hands a batch of kernels to AKG.

#ifndef TILEWELD_LIB_SERVER_AKGEXCHANGE_H
#define TILEWELD_LIB_SERVER_AKGEXCHANGE_H

#include "Channel.h"
#include "FileStore.h"
#include "WorkerPool.h"

namespace tileweld::server {

class AkgExchange {
public:
  AkgExchange(const ServerOptions &options, FileStore &files);

  /// The reply, or nothing if the line is no part of the exchange.
  std::optional<llvm::StringRef> answer(const Line &line);

private:
  enum class State : uint8_t {
    Idle,
    WantsWorkers,
    WantsTimeout,
    MayGetPlatform,
    WantsAttributes,
    InBatch,
  };

  llvm::StringRef takeNumber(llvm::StringRef text, State state);
  llvm::Error readAttributes(llvm::StringRef text);
  llvm::StringRef continueBatch(const Line &line);
  void submit(std::string kernel);
  void report(const llvm::Twine &message);

  const ServerOptions &defaults;
  FileStore &files;
  State state = State::Idle;
  /// What the next kernel's task starts from.
  Task model;
  std::filesystem::path folder;
  size_t numKernels = 0;
  std::atomic<bool> hasFailed = false;
  std::mutex reportMutex;
  /// Comes last, since its threads use the other members.
  WorkerPool pool;
};

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_AKGEXCHANGE_H
