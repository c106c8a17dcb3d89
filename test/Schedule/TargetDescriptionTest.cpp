#include "tileweld/Schedule/TargetDescription.h"

#include <gtest/gtest.h>
#include <sched.h>

namespace tileweld {
namespace {

TargetDescription describe(llvm::StringRef name, unsigned threads = 0) {
  return llvm::cantFail(TargetDescription::lookup(name, threads));
}

std::string errorOf(llvm::StringRef name) {
  return llvm::toString(TargetDescription::lookup(name).takeError());
}

TEST(TargetDescription, DescribesTheLevelsOfX86) {
  TargetDescription v2 = describe("x86-64-v2");
  EXPECT_EQ(v2.vectorBytes, 16);
  EXPECT_TRUE(v2.hasFeature("sse4.1"));
  EXPECT_FALSE(v2.hasFma || v2.hasHalfConversion);

  TargetDescription v3 = describe("x86-64-v3");
  EXPECT_EQ(v3.vectorBytes, 32);
  EXPECT_TRUE(v3.hasFma && v3.hasHalfConversion);

  TargetDescription v4 = describe("znver4");
  EXPECT_EQ(v4.vectorBytes, 64);
  EXPECT_EQ(v4.vectorRegisters, 32);
}

TEST(TargetDescription, UsesOnlyNeonOnAArch64) {
  TargetDescription target = describe("neoverse-v2");
  EXPECT_FALSE(target.isX86());
  EXPECT_EQ(target.vectorBytes, 16);
  EXPECT_TRUE(target.hasFeature("neon"));
  EXPECT_FALSE(target.hasFeature("sve"));
}

TEST(TargetDescription, CountsTheThreadsThatThisProcessMayUse) {
  cpu_set_t original;
  ASSERT_EQ(sched_getaffinity(0, sizeof(original), &original), 0);
  EXPECT_EQ(describe("native").threads, unsigned(CPU_COUNT(&original)));

  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  EXPECT_EQ(describe("native").threads, 1U);
  EXPECT_EQ(describe("native", 7).threads, 7U);
  ASSERT_EQ(sched_setaffinity(0, sizeof(original), &original), 0);
}

TEST(TargetDescription, RefusesOtherNames) {
  EXPECT_EQ(errorOf("x86_64-v3"),
            "unknown target 'x86_64-v3'; did you mean 'x86-64-v3'?");
  for (llvm::StringRef name : {"", "i386", "gfx90a"})
    EXPECT_TRUE(llvm::StringRef(errorOf(name)).contains("use 'native'"));
}

} // namespace
} // namespace tileweld
