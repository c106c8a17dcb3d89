// Answers jobs, one at a time and in order.

#ifndef TILEWELD_LIB_SERVER_JOBSERVER_H
#define TILEWELD_LIB_SERVER_JOBSERVER_H

#include "FileStore.h"
#include "JobTable.h"
#include "Settings.h"
#include "WorkerPool.h"

namespace tileweld::server {

class JobServer {
public:
  JobServer(const ServerOptions &options, FileStore &files)
      : options(options), files(files) {}

  Reply answer(llvm::StringRef line);
  /// Waits for the jobs that are running.
  void finish();

private:
  /// An error is a fault of the job's content.
  llvm::Error dispatch(llvm::StringRef line, const Request &request,
                       Reply &reply);
  llvm::Error initialize(const Request &request, Reply &reply);
  llvm::Error query(const Request &request, Reply &reply);
  llvm::Error takeKernel(llvm::StringRef line, const Request &request,
                         Reply &reply);
  void compile(Task task, const Request &request, const KernelContent &kernel,
               Reply &reply);
  void submit(Task task, Reply &reply, std::function<void(Outcome &)> store);

  const ServerOptions &options;
  FileStore &files;
  std::optional<Settings> settings;
  bool hasTuned = false;
  JobTable table;
  /// For the jobs that are answered at once, which must not wait for the pool.
  WorkerProcess consultant;
  /// Comes last, since its threads use the other members.
  WorkerPool pool;
};

/// For a line that is no job.
Reply refuseLine(const llvm::Twine &reason);

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_JOBSERVER_H
