// The types of tensor elements in memory.

#ifndef TILEWELD_RUNTIME_ELEMENTTYPE_H
#define TILEWELD_RUNTIME_ELEMENTTYPE_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace tileweld {

/// A bool is a byte of 0 or 1. A complex tensor is a float tensor with one more
/// axis, of extent 2.
enum class ElementType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
};

int64_t getByteWidth(ElementType type);
inline bool isFloat(ElementType type) { return type >= ElementType::F16; }
inline bool isSignedInteger(ElementType type) {
  return type >= ElementType::I8 && type <= ElementType::I64;
}

/// NumPy's name: `bool`, `int8`, `uint64`, `float16`, `bfloat16`...
std::string_view getTypeName(ElementType type);
std::optional<ElementType> parseTypeName(std::string_view name);

/// These round once, to nearest even.
uint16_t roundToF16(double value);
uint16_t roundToBF16(double value);
float extendF16(uint16_t bits);
float extendBF16(uint16_t bits);

} // namespace tileweld

#endif // TILEWELD_RUNTIME_ELEMENTTYPE_H
