#include "KernelDesc.h"

#include "tileweld/Dialect/TW/Shape.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/StringSaver.h"

#include <utility>

using namespace mlir;

namespace tileweld {

constexpr size_t kMaxOps = 100'000;
constexpr int64_t kNewestVersion = 2;

std::string OpDesc::describe() const {
  if (results.empty() || results.front().name.empty())
    return "op " + quote(name);
  return "op " + quote(name) + " giving " + quote(results.front().name);
}

namespace {
class Reader {
public:
  Reader(MLIRContext *context, llvm::BumpPtrAllocator &memory,
         FirstError &error)
      : context(context), memory(memory), error(error) {}

  KernelDesc readKernel(const JSON &root);

private:
  using Kind = JSON::Kind;

  void fail(const JSON &where, const Twine &message);
  bool expect(const JSON &value, Kind kind, const Twine &role);
  const JSON *find(const JSON &object, StringRef key, bool required = false);
  StringRef readString(const JSON &object, StringRef key,
                       bool required = false);
  ArrayRef<JSON> readList(const JSON &object, StringRef key,
                          bool required = false);

  ExtentDesc readExtent(const JSON &size, const JSON *symbol);
  ArrayRef<ExtentDesc> readShape(const JSON &tensor, const JSON &shape);
  TensorDesc readTensor(const JSON &tensor);
  MutableArrayRef<TensorDesc> readTensors(const JSON &object, StringRef key,
                                          bool required);
  ArrayRef<AttrDesc> readAttrs(const JSON &object);
  void readOp(const JSON &object, OpDesc &op);
  void readComposite(const JSON &root, KernelDesc &kernel);
  void readSingleOp(const JSON &root, KernelDesc &kernel);

  template <typename T>
  MutableArrayRef<T> keep(ArrayRef<T> values) {
    return values.copy(memory);
  }

  MLIRContext *context;
  llvm::BumpPtrAllocator &memory;
  FirstError &error;
  bool isComposite = true;
  /// What is being read, for messages.
  const OpDesc *currentOp = nullptr;
  StringRef currentTensor;
};
} // namespace

void Reader::fail(const JSON &where, const Twine &message) {
  if (error)
    return;
  std::string subject;
  if (currentOp && !currentOp->name.empty())
    subject += currentOp->describe() + ": ";
  if (!currentTensor.empty())
    subject += "tensor " + quote(currentTensor) + ": ";
  error.report(where.getOffset(), subject + message);
}

bool Reader::expect(const JSON &value, Kind kind, const Twine &role) {
  if (value.is(kind))
    return true;
  StringRef expected = kind == Kind::String ? "a string" : "a list";
  fail(value, role + " must be " +
                  (kind == Kind::Object ? "an object" : expected) +
                  ", but is " + value.describe());
  return false;
}

const JSON *Reader::find(const JSON &object, StringRef key, bool required) {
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

StringRef Reader::readString(const JSON &object, StringRef key, bool required) {
  const JSON *value = find(object, key, required);
  if (!value || (!required && value->is(Kind::Null)))
    return "";
  expect(*value, Kind::String, "'" + key + "'");
  return value->asString().value_or("");
}

ArrayRef<JSON> Reader::readList(const JSON &object, StringRef key,
                                bool required) {
  const JSON *value = find(object, key, required);
  // Files spell an empty list as `null` and as `{}` too.
  if (!value || value->is(Kind::Null) ||
      (value->is(Kind::Object) && value->getMembers().empty()) ||
      !expect(*value, Kind::List, "'" + key + "'"))
    return {};
  return value->getElements();
}

ExtentDesc Reader::readExtent(const JSON &size, const JSON *symbol) {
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

ArrayRef<ExtentDesc> Reader::readShape(const JSON &tensor, const JSON &shape) {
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

TensorDesc Reader::readTensor(const JSON &tensor) {
  TensorDesc desc;
  desc.offset = tensor.getOffset();
  if (!expect(tensor, Kind::Object, "a tensor"))
    return desc;
  desc.value = find(tensor, "value");
  desc.name = readString(tensor, "tensor_name", isComposite && !desc.value);
  currentTensor = desc.name;
  desc.format = readString(tensor, "format");
  if (const JSON *shape = find(tensor, "shape"))
    desc.shape = readShape(tensor, *shape);
  if (const JSON *type = find(tensor, "data_type", isComposite || desc.value))
    if (llvm::Error unknown =
            DataType::parse(readString(tensor, "data_type", true), context)
                .moveInto(desc.type))
      fail(*type, llvm::toString(std::move(unknown)));
  if (desc.type && isTooLarge(desc))
    fail(tensor, "too large: a tensor may have 2^48 bytes");
  currentTensor = "";
  return desc;
}

/// Reads a list of tensors, any of which may stand in groups.
MutableArrayRef<TensorDesc> Reader::readTensors(const JSON &object,
                                                StringRef key, bool required) {
  SmallVector<TensorDesc, 4> tensors;
  for (const JSON &group : readList(object, key, required))
    for (const JSON &tensor : group.getElements())
      if (!error)
        tensors.push_back(readTensor(tensor));
  return keep<TensorDesc>(tensors);
}

ArrayRef<AttrDesc> Reader::readAttrs(const JSON &object) {
  SmallVector<AttrDesc, 8> attrs;
  for (const JSON &attr : readList(object, "attr"))
    if (!error && expect(attr, Kind::Object, "an attribute"))
      attrs.push_back(
          {readString(attr, "name", true), find(attr, "value", true)});
  return keep<AttrDesc>(attrs);
}

void Reader::readOp(const JSON &object, OpDesc &op) {
  if (!expect(object, Kind::Object, "an op"))
    return;
  op.name = readString(object, "name", true);
  if (const JSON *name = find(object, "name"))
    op.offset = name->getOffset();
  currentOp = &op;
  op.results = readTensors(object, "output_desc", isComposite);
  if (isComposite && op.results.empty())
    fail(object, "'output_desc' lists no result");
  op.operands = readTensors(object, "input_desc", true);
  op.attrs = readAttrs(object);
  currentOp = nullptr;
}

void Reader::readComposite(const JSON &root, KernelDesc &kernel) {
  ArrayRef<JSON> ops = readList(root, "op_desc", true);
  if (ops.size() > kMaxOps)
    return fail(ops[kMaxOps], "the kernel has " + Twine(ops.size()) +
                                  " ops; the limit is 100,000");
  kernel.inputs = readTensors(root, "input_desc", true);
  kernel.outputs = readTensors(root, "output_desc", true);
  if (kernel.outputs.empty())
    fail(root, "'output_desc' lists no output");
  for (const JSON &op : ops)
    if (!error)
      readOp(op, kernel.ops.emplace_back());
}

/// A single op binds by position, so its tensors' names are only labels. They
/// are made up or made unique here.
void Reader::readSingleOp(const JSON &root, KernelDesc &kernel) {
  OpDesc &op = kernel.ops.emplace_back();
  readOp(root, op);
  llvm::StringSet<> taken;
  auto withNames = [&](ArrayRef<TensorDesc> tensors, StringRef stem) {
    MutableArrayRef<TensorDesc> named = keep(tensors);
    for (auto [index, tensor] : llvm::enumerate(named)) {
      std::string suffix = "_" + std::to_string(index);
      std::string name =
          tensor.name.empty() ? stem.str() + suffix : tensor.name.str();
      while (!taken.insert(name).second)
        name += suffix;
      tensor.name = llvm::StringSaver(memory).save(name);
    }
    return named;
  };
  op.operands = withNames(op.operands, "input");
  kernel.outputs = op.results = withNames(op.results, "output");
  SmallVector<TensorDesc> inputs;
  llvm::copy_if(op.operands, std::back_inserter(inputs),
                [](const TensorDesc &tensor) { return !tensor.value; });
  kernel.inputs = keep<TensorDesc>(inputs);
}

KernelDesc Reader::readKernel(const JSON &root) {
  KernelDesc kernel;
  kernel.offset = root.getOffset();
  if (!expect(root, Kind::Object, "a kernel"))
    return kernel;
  const JSON *version = find(root, "version");
  if (version && version->asReal() > kNewestVersion)
    fail(*version, "format version " + version->describe() +
                       " is unknown; the newest known is " +
                       Twine(kNewestVersion));
  kernel.name = readString(root, "op", true);
  if (const JSON *target = find(root, "target_info"))
    kernel.cpuFeature = readString(*target, "feature");

  const JSON *composite = find(root, "composite");
  isComposite = find(root, "op_desc") || !find(root, "name") ||
                (composite && composite->asInteger() == 1);
  if (isComposite)
    readComposite(root, kernel);
  else
    readSingleOp(root, kernel);
  return kernel;
}

KernelDesc readKernelDesc(const JSON &root, MLIRContext *context,
                          llvm::BumpPtrAllocator &memory, FirstError &error) {
  return Reader(context, memory, error).readKernel(root);
}

} // namespace tileweld
