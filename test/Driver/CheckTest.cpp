// Each kind of fault is found, by checking one kernel's library as another's.

#include "tileweld/Driver/Check.h"
#include "tileweld/Driver/Compile.h"

#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace tileweld {
namespace {

/// `%y` is the negated `%x` and `%z` its magnitude.
std::string makeKernel(int size, const std::string &results,
                       const std::string &returned) {
  return "!t = tensor<" + std::to_string(size) +
         "xf32>\n"
         "func.func @k(%x: !t) -> (" +
         results +
         ") {\n"
         "  %y = tw.neg %x : !t\n  %z = tw.abs %x : !t\n"
         "  return " +
         returned + " : !t\n}";
}

/// The fault that is found, or nothing.
std::string checkAs(const std::string &built, const std::string &claimed) {
  std::unique_ptr<mlir::MLIRContext> context = createContext();
  auto actual = mlir::parseSourceString<mlir::ModuleOp>(built, context.get());
  auto expected =
      mlir::parseSourceString<mlir::ModuleOp>(claimed, context.get());
  if (!actual || !expected || mlir::failed(prepareKernel(*actual, {})))
    return "not compiled";
  mlir::FailureOr<Artifacts> artifacts = buildKernel(*actual, {});
  mlir::FailureOr<ReferenceCase> reference = makeReferenceCase(*expected, {});
  if (mlir::failed(artifacts) || mlir::failed(reference))
    return "not built";
  artifacts->manifest.arguments =
      describeKernel(getKernel(*expected)).arguments;
  return llvm::toString(checkLibrary(*artifacts, *reference, {}).takeError());
}

TEST(Check, AcceptsTheRightLibrary) {
  EXPECT_EQ(checkAs(makeKernel(37, "!t", "%y"), makeKernel(37, "!t", "%y")),
            "");
}

TEST(Check, FindsWrongValues) {
  std::string fault =
      checkAs(makeKernel(37, "!t", "%z"), makeKernel(37, "!t", "%y"));
  EXPECT_NE(fault.find("of the 37 elements of 'output0' are wrong"),
            std::string::npos)
      << fault;
}

TEST(Check, FindsADroppedTail) {
  std::string fault =
      checkAs(makeKernel(36, "!t", "%y"), makeKernel(37, "!t", "%y"));
  EXPECT_TRUE(
      fault.starts_with("1 of the 37 elements of 'output0' are wrong: [36]"))
      << fault;
}

TEST(Check, FindsAWritePastTheEnd) {
  EXPECT_EQ(checkAs(makeKernel(38, "!t", "%y"), makeKernel(37, "!t", "%y")),
            "the kernel wrote outside 'output0'");
}

TEST(Check, FindsAReadPastTheEnd) {
  // The margin's large values do not change the minimum; only the guard tells.
  auto minimum = [](int size) {
    return "!t = tensor<" + std::to_string(size) + R"(xf32>
      func.func @k(%x: !t) -> tensor<f32> {
        %y = tw.reduce min %x over [0] : !t -> tensor<f32>
        return %y : tensor<f32>
      })";
  };
  EXPECT_EQ(checkAs(minimum(38), minimum(37)),
            "the kernel crashed: Segmentation fault");
}

TEST(Check, FindsAChangedInput) {
  EXPECT_EQ(checkAs(makeKernel(37, "!t {tw.updates = 0}", "%y"),
                    makeKernel(37, "!t", "%y")),
            "the kernel crashed: Segmentation fault");
}

} // namespace
} // namespace tileweld
