// Which ids are taken, and what a query for each one gets.

#ifndef TILEWELD_LIB_SERVER_JOBTABLE_H
#define TILEWELD_LIB_SERVER_JOBTABLE_H

#include "Job.h"

#include <deque>
#include <map>
#include <mutex>

namespace tileweld::server {

/// Safe to use from several threads.
class JobTable {
public:
  /// False if the id has been claimed before.
  bool claim(JobId id);
  /// `isDelivered` says whether the client gets this reply anyway. An
  /// Initialize that repeats the id of another type of job does not replace its
  /// reply.
  void record(const Reply &reply, bool isDelivered);
  /// A final reply that was delivered before gains a warning.
  std::optional<Reply> query(JobId id);

private:
  void markDelivered(JobId id);

  struct Entry {
    Reply reply;
    bool wasQueried = false;
    bool isDelivered = false;
  };

  std::mutex mutex;
  /// From the first id of each run to its last number. A client polls without
  /// end, but counts upwards.
  std::map<JobId, int64_t> claimed;
  std::map<JobId, Entry> entries;
  /// The jobs that may be forgotten, oldest first.
  std::deque<JobId> delivered;
};

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_JOBTABLE_H
