// A libFuzzer target: any bytes give either a kernel or one error of one line.

#include "tileweld/Import/ImportJSON.h"
#include "tileweld/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

#include <array>
#include <cstring>
#include <random>

using namespace mlir;

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

// LLVM's libraries never unpoison what their inline code in ours has poisoned.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}

/// The numbers, words and strings of `text` that are not keys.
static SmallVector<StringRef> findValues(StringRef text) {
  SmallVector<StringRef> values;
  while (!(text = text.ltrim("{}[],: \n")).empty()) {
    size_t length = text.front() == '"'
                        ? std::min(text.find('"', 1), text.size() - 1) + 1
                        : text.find_first_of("{}[],: \n");
    StringRef token = text.take_front(length);
    text = text.drop_front(token.size());
    if (!text.starts_with(":"))
      values.push_back(token);
  }
  return values;
}

/// Most changes to single bytes only break the JSON, so mostly change a value:
/// to an awkward one, or to another of the file's, in one place or in all.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  static constexpr std::array kAwkward = {"0",
                                          "1",
                                          "-1",
                                          "2",
                                          "-2",
                                          "3",
                                          "16",
                                          "17",
                                          "1,1",
                                          "0,-1",
                                          "",
                                          "[]",
                                          "null",
                                          "true",
                                          "0.5",
                                          "1e99",
                                          "65536",
                                          "2147483647",
                                          "4294967296",
                                          "281474976710656",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "\"bool\"",
                                          "\"uint8\"",
                                          "\"bfloat16\"",
                                          "\"complex64\"",
                                          "\"FRACTAL_NZ\""};
  std::minstd_rand random(seed);
  StringRef text(reinterpret_cast<const char *>(data), size);
  SmallVector<StringRef> values = findValues(text);
  if (values.empty() || random() % 8 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);

  StringRef chosen = values[random() % values.size()];
  StringRef replacement = random() % 3 == 0
                              ? values[random() % values.size()]
                              : kAwkward[random() % kAwkward.size()];
  bool everywhere = random() % 2 == 0;
  std::string mutated;
  const char *copied = text.begin();
  for (StringRef value : values) {
    if (everywhere ? value != chosen : value.data() != chosen.data())
      continue;
    mutated.append(copied, value.begin()).append(replacement);
    copied = value.end();
  }
  mutated.append(copied, text.end());
  size = std::min(mutated.size(), maxSize);
  std::memcpy(data, mutated.data(), size);
  return size;
}

static void check(bool holds, const Twine &fault) {
  if (holds)
    return;
  llvm::errs() << fault << "\n";
  std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  SmallVector<std::string> errors;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors.push_back(diagnostic.str());
  });
  OwningOpRef<ModuleOp> module = tileweld::importKernelJSON(
      {reinterpret_cast<const char *>(data), size}, "input", &context);
  check(errors.size() == (module ? 0 : 1), "expected a kernel or one error");
  if (!module) {
    StringRef error = errors.front();
    check(!error.contains('\n'), "the error has several lines: " + error);
    check(!error.contains("' op "), "only a verifier caught this: " + error);
    return 0;
  }

  // A contraction's products can be past the limit on a tensor's size.
  PassManager passes(&context);
  passes.addNestedPass<func::FuncOp>(tileweld::createDecomposePass());
  if (failed(passes.run(*module)))
    check(StringRef(errors.front()).contains("2^48 bytes"), errors.front());
  return 0;
}
