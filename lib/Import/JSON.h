// A compact JSON tree whose values know their place in the file.

#ifndef TILEWELD_LIB_IMPORT_JSON_H
#define TILEWELD_LIB_IMPORT_JSON_H

#include "Source.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Allocator.h"

namespace tileweld {

class JSON {
public:
  enum class Kind : uint8_t {
    Null,
    Bool,
    Integer,
    /// An integer too large for `int64_t`.
    Unsigned,
    Real,
    String,
    List,
    Object,
  };

  /// The tree lives in `memory`. An error gives null.
  static JSON parse(llvm::StringRef text, llvm::BumpPtrAllocator &memory,
                    FirstError &error);

  bool is(Kind expected) const { return kind == expected; }
  Offset getOffset() const { return offset; }

  /// Bools count as 0 and 1, and a whole number may have a decimal point.
  std::optional<int64_t> asInteger() const;
  std::optional<uint64_t> asUnsigned() const;
  std::optional<double> asReal() const;
  std::optional<llvm::StringRef> asString() const;
  /// A list's elements, nothing for null, and any other value itself.
  llvm::ArrayRef<JSON> getElements() const;
  /// An object's keys and values in turn.
  llvm::ArrayRef<JSON> getMembers() const;
  /// As in "expected a list, but found ...".
  std::string describe() const;

private:
  class Parser;

  Offset offset = 0;
  uint32_t size : 29 = 0;
  Kind kind : 3 = Kind::Null;
  union {
    int64_t integer = 0;
    double real;
    const char *characters;
    const JSON *children;
  };
};

} // namespace tileweld

#endif // TILEWELD_LIB_IMPORT_JSON_H
