// What Initialize and a job's own SocInfo say, and the tuner that follows.

#ifndef TILEWELD_LIB_SERVER_SETTINGS_H
#define TILEWELD_LIB_SERVER_SETTINGS_H

#include "Job.h"

#include "llvm/ADT/StringSet.h"

namespace tileweld::server {

/// A job's own overrides Initialize's, key by key.
struct SocInfo {
  void read(const Fields &info);

  ServerOptions options;
  std::string mode = "NO_TUNE";
  bool isOffline = false;
  std::string outputFolder = ".";
  int64_t debugLevel = 3;
};

struct Settings {
  /// What is wrong but not fatal goes to `log`.
  static llvm::Expected<Settings> read(const llvm::json::Object &content,
                                       const ServerOptions &defaults,
                                       Outcome &log);

  unsigned workers = 1;
  SocInfo soc;
  llvm::StringSet<> namesToTune;
  /// These get a copy of each compiled kernel, and of each that is sent.
  std::string tuneDumpFolder;
  std::string debugDumpFolder;
};

/// What a job says of its kernel, short of importing it.
struct KernelContent {
  static llvm::Expected<KernelContent> read(const llvm::json::Object &content,
                                            const Settings &settings);

  std::string name;
  std::string fullName;
  /// The `func_name` of each compute node, in lower case.
  std::vector<std::string> functions;
  SocInfo soc;
};

/// Sets the fields of a Tune job's `task` that say how to tune.
void selectTuner(const Settings &settings, const KernelContent &kernel,
                 Task &task);

/// Makes the database the one in `folder`, if that can be used.
llvm::Error useBank(llvm::StringRef folder, ServerOptions &options);

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_SETTINGS_H
