#include "JobTable.h"

namespace tileweld::server {

constexpr size_t kMaxDelivered = 10'000;

bool JobTable::claim(JobId id) {
  std::scoped_lock lock(mutex);
  auto after = claimed.upper_bound(id);
  if (after != claimed.begin()) {
    auto &[first, last] = *std::prev(after);
    if (first.source == id.source && id.number <= last)
      return false;
    if (first.source == id.source && id.number - 1 == last) {
      last = id.number;
      return true;
    }
  }
  claimed.emplace(id, id.number);
  return true;
}

void JobTable::markDelivered(JobId id) {
  if (std::exchange(entries[id].isDelivered, true))
    return;
  delivered.push_back(id);
  if (delivered.size() <= kMaxDelivered)
    return;
  entries.erase(delivered.front());
  delivered.pop_front();
}

void JobTable::record(const Reply &reply, bool isDelivered) {
  std::scoped_lock lock(mutex);
  auto [entry, isNew] = entries.try_emplace(reply.id);
  if (!isNew && entry->second.reply.type != reply.type)
    return;
  entry->second.reply = reply;
  if (isDelivered)
    markDelivered(reply.id);
}

std::optional<Reply> JobTable::query(JobId id) {
  std::scoped_lock lock(mutex);
  auto found = entries.find(id);
  if (found == entries.end())
    return std::nullopt;
  Reply reply = found->second.reply;
  if (reply.isRunning)
    return reply;
  if (std::exchange(found->second.wasQueried, true))
    reply.outcome.log(Level::Warning, "this result has been queried before");
  markDelivered(id);
  return reply;
}

} // namespace tileweld::server
