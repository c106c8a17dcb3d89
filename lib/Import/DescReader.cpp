#include "DescReader.h"

#include "tileweld/Dialect/TW/Shape.h"
#include "tileweld/Import/Limits.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;

namespace tileweld {

void DescReader::fail(const JSON &where, const Twine &message) {
  if (error)
    return;
  std::string subject;
  if (currentOp && !currentOp->name.empty())
    subject += currentOp->describe() + ": ";
  if (!currentTensor.empty())
    subject += "tensor " + quote(currentTensor) + ": ";
  error.report(where.getOffset(), subject + message);
}

bool DescReader::expect(const JSON &value, Kind kind, const Twine &role) {
  if (value.is(kind))
    return true;
  StringRef expected = kind == Kind::String ? "a string" : "a list";
  fail(value, role + " must be " +
                  (kind == Kind::Object ? "an object" : expected) +
                  ", but is " + value.describe());
  return false;
}

const JSON *DescReader::find(const JSON &object, StringRef key, bool required) {
  ArrayRef<JSON> members = object.getMembers();
  const JSON *found = nullptr;
  for (size_t i = 0; i < members.size(); i += 2) {
    if (members[i].asString() != key)
      continue;
    if (found)
      fail(members[i], "key '" + key + "' is given twice");
    found = &members[i + 1];
  }
  if (!found && required)
    fail(object, "missing key '" + key + "'");
  return found;
}

StringRef DescReader::readString(const JSON &object, StringRef key,
                                 bool required) {
  const JSON *value = find(object, key, required);
  if (!value || (!required && value->is(Kind::Null)))
    return "";
  expect(*value, Kind::String, "'" + key + "'");
  return value->asString().value_or("");
}

ArrayRef<JSON> DescReader::readList(const JSON &object, StringRef key,
                                    bool required) {
  const JSON *value = find(object, key, required);
  // Files spell an empty list as `null` and as `{}` too.
  if (!value || value->is(Kind::Null) ||
      (value->is(Kind::Object) && value->getMembers().empty()) ||
      !expect(*value, Kind::List, "'" + key + "'"))
    return {};
  return value->getElements();
}

ArrayRef<JSON> DescReader::readOps(const JSON &object, StringRef key) {
  ArrayRef<JSON> ops = readList(object, key, true);
  if (ops.size() <= kMaxOps)
    return ops;
  fail(ops[kMaxOps],
       "the kernel has " + Twine(ops.size()) + " ops; the limit is 100,000");
  return {};
}

ExtentDesc DescReader::readExtent(const JSON &size, const JSON *symbol) {
  ExtentDesc extent = {size.asInteger().value_or(-3), "", size.getOffset()};
  if (size.asReal() > static_cast<double>(kMaxTensorBytes))
    fail(size, "extent " + size.describe() +
                   " is too large: a tensor may have 2^48 bytes");
  else if (extent.size == -2)
    fail(size, "the rank must be known; write -1 for each unknown extent");
  else if (extent.size < -1 || size.is(Kind::Bool))
    fail(size, "an extent must be a whole number, at least 0, or -1, but is " +
                   size.describe());
  if (!symbol || !expect(*symbol, Kind::String, "a symbolic extent"))
    return extent;

  StringRef name = symbol->asString().value_or("");
  int64_t number = 0;
  if (name.getAsInteger(10, number)) {
    if (extent.size == -1)
      extent.symbol = name;
  } else if (extent.size == -1 && number >= -1 && number <= kMaxTensorBytes) {
    extent.size = number;
  } else if (extent.size != number) {
    fail(*symbol, "symbolic extent " + quote(name) +
                      " contradicts the shape's " + size.describe());
  }
  return extent;
}

ArrayRef<ExtentDesc> DescReader::readShape(const JSON &tensor,
                                           const JSON &shape) {
  if (!shape.is(Kind::Null) && !expect(shape, Kind::List, "'shape'"))
    return {};
  ArrayRef<JSON> sizes = shape.getElements();
  ArrayRef<JSON> symbols = readList(tensor, "symbolic_shape");
  if (sizes.size() > kMaxRank) {
    fail(shape, "rank " + Twine(sizes.size()) + " is over the limit of " +
                    Twine(kMaxRank));
    return {};
  }
  if (!symbols.empty() && symbols.size() != sizes.size()) {
    fail(symbols.front(), "'symbolic_shape' has " + Twine(symbols.size()) +
                              " entries, but 'shape' has " +
                              Twine(sizes.size()));
    return {};
  }
  SmallVector<ExtentDesc, 8> extents;
  for (auto [axis, size] : llvm::enumerate(sizes))
    extents.push_back(
        readExtent(size, symbols.empty() ? nullptr : &symbols[axis]));
  return keep<ExtentDesc>(extents);
}

static bool isTooLarge(const TensorDesc &tensor) {
  Extent bytes =
      getElementBytes(tensor.type.element) * (tensor.type.isComplex ? 2 : 1);
  for (const ExtentDesc &extent : tensor.shape.value_or(ArrayRef<ExtentDesc>()))
    bytes = bytes * std::max<int64_t>(extent.size, 1);
  return bytes.getFactor() > kMaxTensorBytes;
}

void DescReader::readType(const JSON &tensor, StringRef key, TensorDesc &desc) {
  const JSON *type = find(tensor, key, true);
  if (!type)
    return;
  if (llvm::Error unknown =
          DataType::parse(readString(tensor, key, true), context)
              .moveInto(desc.type))
    fail(*type, llvm::toString(std::move(unknown)));
  if (desc.type && isTooLarge(desc))
    fail(tensor, "too large: a tensor may have 2^48 bytes");
}

} // namespace tileweld
