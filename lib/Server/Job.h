// A job's request and its reply.

#ifndef TILEWELD_LIB_SERVER_JOB_H
#define TILEWELD_LIB_SERVER_JOB_H

#include "Task.h"

#include <compare>

namespace tileweld::server {

struct JobId {
  int64_t source = -1;
  int64_t number = -1;

  auto operator<=>(const JobId &) const = default;
};

enum class JobType : uint8_t {
  Initialize,
  Finalize,
  CheckSupport,
  SelectFormat,
  PreCompile,
  Compile,
  FusionOpCompile,
  Tune,
  Query,
};

struct Reply {
  /// One line of JSON.
  std::string print() const;

  JobId id;
  std::string type = "NA";
  std::string kernelName = "NA";
  bool isRunning = false;
  Outcome outcome;
};

struct Request {
  /// Fills `reply` with as much as it can read, even if it then fails.
  static llvm::Expected<Request> parse(llvm::StringRef line, Reply &reply);

  JobType type = JobType::Query;
  llvm::json::Object content;
};

/// Reads the keys of an object that a client has sent, and keeps the first
/// fault. Keys that are absent, null or empty strings leave a field as it is.
class Fields {
public:
  explicit Fields(const llvm::json::Object *object)
      : object(object), fault(std::make_shared<std::string>()) {}

  Fields &require(llvm::StringRef key);
  Fields getObject(llvm::StringRef key) const;
  const llvm::json::Array *getList(llvm::StringRef key) const;
  void read(llvm::StringRef key, std::string &field) const;
  void read(llvm::StringRef key, bool &field) const;
  /// Also takes digits in a string.
  void read(llvm::StringRef key, int64_t &field) const;

  void fail(const llvm::Twine &message) const;
  llvm::Error takeError() const;

private:
  const llvm::json::Value *find(llvm::StringRef key) const;

  const llvm::json::Object *object;
  std::shared_ptr<std::string> fault;
};

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_JOB_H
