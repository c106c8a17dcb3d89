#include "JSON.h"

#include "tileweld/Import/Limits.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <iterator>

using namespace llvm;

namespace tileweld {

namespace {
/// An iterator over text whose position can be seen from outside. nlohmann's
/// parser tells positions only with errors.
struct WatchedIterator {
  // NOLINTBEGIN(readability-identifier-naming): the standard's names
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char *;
  using reference = char;
  // NOLINTEND(readability-identifier-naming)

  char operator*() const { return **position; }
  WatchedIterator &operator++() {
    ++*position;
    return *this;
  }
  bool operator==(const WatchedIterator &other) const {
    return *position == *other.position;
  }

  const char **position;
};
} // namespace

/// Builds the tree from the parser's events.
class JSON::Parser final : public nlohmann::json_sax<nlohmann::json> {
public:
  Parser(StringRef text, BumpPtrAllocator &memory, FirstError &error)
      : text(text), memory(memory), error(error) {}

  JSON parse() {
    const char *end = text.end();
    nlohmann::json::sax_parse(WatchedIterator{&position}, WatchedIterator{&end},
                              this);
    return error ? JSON() : values.front();
  }

  bool null() override {
    push(Kind::Null);
    return true;
  }
  bool boolean(bool value) override {
    push(Kind::Bool).integer = value ? 1 : 0;
    return true;
  }
  bool number_integer(int64_t value) override {
    push(Kind::Integer).integer = value;
    return true;
  }
  bool number_unsigned(uint64_t value) override {
    auto bits = static_cast<int64_t>(value);
    push(bits < 0 ? Kind::Unsigned : Kind::Integer).integer = bits;
    return true;
  }
  bool number_float(double value, const std::string &spelling) override {
    push(Kind::Real).real = value;
    return true;
  }
  bool string(std::string &value) override {
    JSON &node = push(Kind::String);
    node.characters = StringRef(value).copy(memory).data();
    node.size = value.size();
    return true;
  }
  bool key(std::string &value) override { return string(value); }
  bool binary(binary_t &value) override { return false; }
  bool start_object(size_t size) override { return open(Kind::Object); }
  bool start_array(size_t size) override { return open(Kind::List); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(size_t bytesRead, const std::string &token,
                   const nlohmann::json::exception &cause) override {
    if (text.trim().empty())
      error.report(0, "the file is empty");
    else if (bytesRead > text.size() && !unclosed.empty())
      error.report(text.rtrim().size(),
                   "the JSON is cut short: unexpected end of file");
    else
      error.report(bytesRead - 1, "invalid JSON: " + explain(cause.what()));
    return false;
  }

private:
  /// Drops the error's code and position, and the bytes that it quotes.
  static StringRef explain(StringRef message) {
    message = message.split(message.contains(" - ") ? " - " : "] ").second;
    if (message.starts_with("invalid literal"))
      return "unexpected text; JSON has no comments, and its strings need "
             "double quotes, as do \"nan\" and \"inf\"";
    return message.split("; last read").first.split(" parsing '").first;
  }

  /// An event comes when its token has been read, so the token begins after
  /// the previous event and any punctuation.
  JSON &push(Kind kind) {
    while (previous != position &&
           (isSpace(*previous) || *previous == ',' || *previous == ':'))
      ++previous;
    JSON &node = values.emplace_back();
    node.kind = kind;
    node.offset = previous - text.begin();
    previous = position;
    return node;
  }

  bool open(Kind kind) {
    Offset offset = push(kind).offset;
    unclosed.push_back(values.size());
    if (unclosed.size() > kMaxNesting)
      error.report(offset, "the JSON is nested more than " +
                               Twine(kMaxNesting) + " deep");
    return !error;
  }

  bool close() {
    size_t first = unclosed.pop_back_val();
    ArrayRef<JSON> children = ArrayRef(values).drop_front(first).copy(memory);
    values.resize(first);
    values.back().children = children.data();
    values.back().size = children.size();
    previous = position;
    return true;
  }

  StringRef text;
  BumpPtrAllocator &memory;
  FirstError &error;
  const char *position = text.begin();
  const char *previous = text.begin();
  /// The open containers, each followed by its children so far.
  std::vector<JSON> values;
  /// Where in `values` each open container's children begin.
  SmallVector<size_t> unclosed;
};

JSON JSON::parse(StringRef text, BumpPtrAllocator &memory, FirstError &error) {
  return Parser(text, memory, error).parse();
}

std::optional<int64_t> JSON::asInteger() const {
  if (is(Kind::Integer) || is(Kind::Bool))
    return integer;
  if (is(Kind::Real) && std::trunc(real) == real && std::abs(real) < 0x1p63)
    return static_cast<int64_t>(real);
  return std::nullopt;
}

std::optional<uint64_t> JSON::asUnsigned() const {
  if (is(Kind::Unsigned))
    return static_cast<uint64_t>(integer);
  std::optional<int64_t> value = asInteger();
  if (value && *value >= 0)
    return *value;
  return std::nullopt;
}

std::optional<double> JSON::asReal() const {
  if (is(Kind::Real))
    return real;
  if (is(Kind::Unsigned))
    return static_cast<double>(static_cast<uint64_t>(integer));
  if (is(Kind::Integer) || is(Kind::Bool))
    return static_cast<double>(integer);
  return std::nullopt;
}

std::optional<StringRef> JSON::asString() const {
  if (is(Kind::String))
    return StringRef(characters, size);
  return std::nullopt;
}

ArrayRef<JSON> JSON::getElements() const {
  if (is(Kind::List))
    return {children, size};
  return is(Kind::Null) ? ArrayRef<JSON>() : ArrayRef(*this);
}

ArrayRef<JSON> JSON::getMembers() const {
  return is(Kind::Object) ? ArrayRef(children, size) : ArrayRef<JSON>();
}

std::string JSON::describe() const {
  switch (kind) {
  case Kind::Null:
    return "null";
  case Kind::Bool:
    return integer != 0 ? "true" : "false";
  case Kind::Integer:
    return std::to_string(integer);
  case Kind::Unsigned:
    return std::to_string(static_cast<uint64_t>(integer));
  case Kind::Real:
    return nlohmann::json(real).dump();
  case Kind::String:
    return "the string " + quote(StringRef(characters, size));
  case Kind::List:
    return "a list";
  case Kind::Object:
    return "an object";
  }
  llvm_unreachable("unknown kind of JSON value");
}

} // namespace tileweld
