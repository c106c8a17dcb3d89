#include "KernelDesc.h"

#include "DescReader.h"
#include "OpList.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/StringSaver.h"

#include <utility>

using namespace mlir;

namespace tileweld {

constexpr int64_t kNewestVersion = 2;

std::string OpDesc::describe() const {
  if (results.empty() || results.front().name.empty())
    return "op " + quote(name);
  return "op " + quote(name) + " giving " + quote(results.front().name);
}

namespace {
class Reader : DescReader {
public:
  using DescReader::DescReader;

  KernelDesc readKernel(const JSON &root);

private:
  TensorDesc readTensor(const JSON &tensor);
  MutableArrayRef<TensorDesc> readTensors(const JSON &object, StringRef key,
                                          bool required);
  ArrayRef<AttrDesc> readAttrs(const JSON &object);
  void readOp(const JSON &object, OpDesc &op);
  void readComposite(const JSON &root, KernelDesc &kernel);
  void readSingleOp(const JSON &root, KernelDesc &kernel);

  bool isComposite = true;
};
} // namespace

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
  if (find(tensor, "data_type", isComposite || desc.value))
    readType(tensor, "data_type", desc);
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
  ArrayRef<JSON> ops = readOps(root, "op_desc");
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
  if (find(root, "op_list") || find(root, "job_content"))
    return readOpList(root, context, memory, error);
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
