// Finds a kernel in an AKG tiling repository, which nests entries by three
// keys: `repository[compute][shapes][types]`.

#include "tileweld/Tuning/AkgHints.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace tileweld {

using llvm::json::Value;

// The repository is only a hint, so whatever is missing reads as empty.

static const Value *getField(const Value *object, llvm::StringRef name) {
  return object && object->getAsObject() ? object->getAsObject()->get(name)
                                         : nullptr;
}

static llvm::ArrayRef<Value> getItems(const Value *array) {
  if (!array || !array->getAsArray())
    return {};
  return {array->getAsArray()->data(), array->getAsArray()->size()};
}

static llvm::StringRef getText(const Value *object, llvm::StringRef name) {
  const Value *field = getField(object, name);
  return field ? field->getAsString().value_or("") : "";
}

/// The first tensor of each of an `input_desc`'s inner lists.
static std::vector<const Value *> getInputs(const Value &owner) {
  std::vector<const Value *> inputs;
  for (const Value &list : getItems(getField(&owner, "input_desc")))
    if (!getItems(&list).empty())
      inputs.push_back(&getItems(&list).front());
  return inputs;
}

static std::string joinSorted(std::vector<int64_t> numbers) {
  llvm::sort(numbers);
  return llvm::join(llvm::map_range(numbers, llvm::itostr), "");
}

static std::string getTransposeSuffix(const Value &op) {
  std::string suffix;
  for (llvm::StringRef name : {"transpose_a", "transpose_b"}) {
    bool isSet = llvm::any_of(
        getItems(getField(&op, "attr")), [&](const Value &attribute) {
          const Value *value = getField(&attribute, "value");
          return getText(&attribute, "name") == name && value &&
                 value->getAsBoolean().value_or(false);
        });
    suffix += isSet ? "_1" : "_0";
  }
  return suffix;
}

static std::string getComputeKey(const Value &kernel) {
  llvm::StringMap<int64_t> numbers;
  int64_t next = 0;
  auto define = [&](const Value *tensor) {
    numbers[getText(tensor, "tensor_name")] = next++;
  };
  auto getNumber = [&](const Value *tensor) {
    return numbers.lookup(getText(tensor, "tensor_name"));
  };
  std::vector<std::string> parts;
  llvm::for_each(getInputs(kernel), define);
  if (const Value *inputs = getField(&kernel, "input_desc");
      inputs && inputs->getAsArray())
    parts.push_back(llvm::itostr(next));

  for (const Value &op : getItems(getField(&kernel, "op_desc"))) {
    std::vector<int64_t> distances;
    for (const Value *operand : getInputs(op))
      if (!getField(operand, "value"))
        distances.push_back(next - getNumber(operand));
    llvm::StringRef name = getText(&op, "name");
    parts.push_back(name.str() + joinSorted(distances) +
                    (name == "MatMul" ? getTransposeSuffix(op) : ""));
    for (const Value &result : getItems(getField(&op, "output_desc")))
      define(&result);
  }
  std::vector<int64_t> outputs;
  for (const Value &output : getItems(getField(&kernel, "output_desc")))
    outputs.push_back(getNumber(&output));
  parts.push_back(joinSorted(outputs));
  return llvm::join(parts, ".");
}

/// Describes the inputs, then the outputs; a repeat is written as `-`.
static std::string
getTensorsKey(const Value &kernel,
              llvm::function_ref<std::string(const Value *)> describe) {
  std::vector<const Value *> tensors = getInputs(kernel);
  for (const Value &output : getItems(getField(&kernel, "output_desc")))
    tensors.push_back(&output);
  std::string key;
  std::optional<std::string> previous;
  for (const Value *tensor : tensors) {
    std::string item = describe(tensor);
    key += item == previous ? "-" : (previous ? "." : "") + item;
    previous = item;
  }
  return key;
}

static std::string describeShape(const Value *tensor) {
  std::vector<std::string> extents;
  for (const Value &extent : getItems(getField(tensor, "shape")))
    extents.push_back(llvm::itostr(extent.getAsInteger().value_or(0)));
  return llvm::join(extents, "_");
}

std::optional<std::string> findAkgDim(const Value &repository,
                                      const Value &kernel) {
  const Value *compute = getField(&repository, getComputeKey(kernel));
  const Value *shapes = getField(compute, getTensorsKey(kernel, describeShape));
  const Value *entry =
      getField(shapes ? shapes : getField(compute, "any_shape"),
               getTensorsKey(kernel, [](const Value *tensor) {
                 return getText(tensor, "data_type").str();
               }));
  auto getAttributes = [](const Value *owner) {
    return getField(getField(owner, "metadata"), "attrs");
  };
  const Value *attributes =
      getAttributes(entry) ? getAttributes(entry) : getAttributes(compute);
  for (const Value *owner : {attributes, entry})
    if (llvm::StringRef dim = getText(owner, "dim"); !dim.trim().empty())
      return dim.str();
  return std::nullopt;
}

} // namespace tileweld
