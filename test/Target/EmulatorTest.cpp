// The emulator must notice the faults that it is there to find. The compiler's
// own code has none, so these kernels are written by hand.

#include "Emulator.h"

using namespace tileweld;

namespace {

const std::string kWrite = "llvm.store %thread, %own : i32, !llvm.ptr<3>\n";
const std::string kBarrier = "nvvm.barrier0\n";
const std::string kRead = "%value = llvm.load %other : !llvm.ptr<3> -> i32\n"
                          "llvm.store %value, %out : i32, !llvm.ptr\n";

TEST_F(Emulator, PassesValuesAcrossABarrier) {
  ASSERT_EQ(run(kWrite + kBarrier + kRead), "");
  EXPECT_EQ(getOutput(2), 61);
}

TEST_F(Emulator, FindsAMissingBarrier) {
  expectFault(kWrite + kRead, "shared memory that no thread has written");
  expectFault(kWrite + kBarrier + kRead + kWrite, "a barrier is missing");
  expectFault(kWrite + kBarrier + kWrite + kRead, "a barrier is missing");
}

TEST_F(Emulator, OrdersWarpsAsAsked) {
  std::string race = "llvm.store %thread, %y : i32, !llvm.ptr";
  ASSERT_EQ(run(race, "forward"), "");
  EXPECT_EQ(getOutput(0), 63);
  ASSERT_EQ(run(race, "reverse"), "");
  EXPECT_EQ(getOutput(0), 0);
  EXPECT_NE(run(race, "sideways"), "");
}

TEST_F(Emulator, RunsAtomics) {
  ASSERT_EQ(run("llvm.store %thread, %out : i32, !llvm.ptr\n" + kBarrier +
                "llvm.atomicrmw add %y, %thread monotonic : !llvm.ptr, i32"),
            "");
  EXPECT_EQ(getOutput(0), 63 * 32);
}

TEST_F(Emulator, FindsAMisalignedVector) {
  expectFault(
      "llvm.load %out {alignment = 16 : i64} : !llvm.ptr -> vector<4xi32>",
      "k: block 0, thread 1: a misaligned access");
}

TEST_F(Emulator, FindsAnAccessPastSharedMemory) {
  expectFault("%next = llvm.getelementptr %own[65] : (!llvm.ptr<3>) -> "
              "!llvm.ptr<3>, i32\n"
              "llvm.store %thread, %next : i32, !llvm.ptr<3>",
              "thread 63: an access outside shared memory");
}

TEST_F(Emulator, FindsDivergence) {
  auto waitBelow = [](const std::string &limit) {
    return "%limit = llvm.mlir.constant(" + limit + R"( : i32) : i32
      %waits = llvm.icmp "ult" %thread, %limit : i32
      llvm.cond_br %waits, ^wait, ^done
    ^wait:
      nvvm.barrier0
      llvm.br ^done
    ^done:)";
  };
  expectFault(waitBelow("5"), "only part of a warp");
  expectFault(waitBelow("32"), "only part of a block");
}

/// Copies each thread's element of `%y` to `%own`, in a group of its own.
const std::string kCopy = R"(
  %global = llvm.addrspacecast %out : !llvm.ptr to !llvm.ptr<1>
  nvvm.cp.async.shared.global %own, %global, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
)";
const std::string kCommit = "nvvm.cp.async.commit.group\n";
std::string waitFor(int pending) {
  return "nvvm.cp.async.wait.group " + std::to_string(pending) + "\n";
}

TEST_F(Emulator, CopiesAsynchronously) {
  input = {5, 6, 7};
  ASSERT_EQ(run(kCopy + kCommit + waitFor(0) + kBarrier + kRead), "");
  EXPECT_EQ(getOutput(61), 7);
  ASSERT_EQ(run(kCopy + kCommit + kCommit + waitFor(1) + kBarrier + kRead), "");
  EXPECT_EQ(getOutput(62), 6);
}

TEST_F(Emulator, FindsAMissingWait) {
  expectFault(kCopy + kCommit + kBarrier + kRead, "a wait is missing");
  expectFault(kCopy + kCommit + waitFor(1) + kBarrier + kRead,
              "a wait is missing");
  expectFault(kCopy + waitFor(0) + kBarrier + kRead, "a wait is missing");
  expectFault(kCopy + kCommit + kBarrier + kWrite, "a wait is missing");
}

TEST_F(Emulator, FindsAMissingBarrierAroundACopy) {
  std::string finish = kCommit + waitFor(0);
  EXPECT_NE(run(kCopy + kCommit + kBarrier + waitFor(0) + kRead), "");
  EXPECT_NE(run(kWrite + kBarrier + kRead + kCopy + finish), "");
  EXPECT_EQ(run(kWrite + kBarrier + kRead + kBarrier + kCopy + finish), "");
}

TEST_F(Emulator, FindsAMisalignedCopy) {
  expectFault(R"(
    %global = llvm.addrspacecast %out : !llvm.ptr to !llvm.ptr<1>
    nvvm.cp.async.shared.global %shared, %global, 8, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
  )",
              "thread 1: a misaligned access");
}

TEST_F(Emulator, RefusesWhatItCannotRun) {
  expectFault("nvvm.read.ptx.sreg.clock : i32", "cannot emulate");
}

} // namespace
