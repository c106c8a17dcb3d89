// Lines from a client, and replies to it.

#ifndef TILEWELD_LIB_SERVER_CHANNEL_H
#define TILEWELD_LIB_SERVER_CHANNEL_H

#include "tileweld/Server/Server.h"

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace tileweld::server {

constexpr size_t kMaxLineBytes = 64 << 20;

struct Line {
  /// Without its line end; empty if the line is too long.
  std::string text;
  bool isTooLong = false;
};

class Channel {
public:
  explicit Channel(const Connection &connection) : connection(connection) {}

  /// Nothing once the input has ended, or the client has stopped listening.
  std::optional<Line> read();
  /// `payload` is one line: a word, or JSON.
  void reply(llvm::StringRef payload);
  bool isBroken() const { return hasFailedToWrite; }

private:
  bool refill();

  Connection connection;
  std::string buffer;
  llvm::StringRef unread;
  bool hasFailedToWrite = false;
};

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_CHANNEL_H
