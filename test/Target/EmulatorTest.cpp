// The emulator must notice the faults that it is there to find. The compiler's
// own code has none, so these kernels are written by hand.

#include "tileweld/Runtime/Files.h"
#include "tileweld/Runtime/Launch.h"
#include "tileweld/Target/GPULibrary.h"
#include "tileweld/Target/Library.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

#include <gtest/gtest.h>

using namespace tileweld;

namespace {

/// One block of 64 threads, with an output `%y` of 64 integers. `%own` and
/// `%other` point into shared memory, at `%thread` and at `%mirror`.
std::string makeKernel(const std::string &body) {
  return R"(
    llvm.mlir.global private @k_shared() {addr_space = 3 : i32} : !llvm.array<64 x i32>
    llvm.func @k(%a: !llvm.ptr, %y: !llvm.ptr, %b: i64, %c: i64, %d: i64) {
      %thread = nvvm.read.ptx.sreg.tid.x : i32
      %last = llvm.mlir.constant(63 : i32) : i32
      %mirror = llvm.sub %last, %thread : i32
      %shared = llvm.mlir.addressof @k_shared : !llvm.ptr<3>
      %own = llvm.getelementptr %shared[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
      %other = llvm.getelementptr %shared[%mirror] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
      %out = llvm.getelementptr %y[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      )" +
         body + R"(
      llvm.return
    })";
}

const std::string kWrite = "llvm.store %thread, %own : i32, !llvm.ptr<3>\n";
const std::string kBarrier = "nvvm.barrier0\n";
const std::string kRead = "%value = llvm.load %other : !llvm.ptr<3> -> i32\n"
                          "llvm.store %value, %out : i32, !llvm.ptr\n";

class Emulator : public testing::Test {
protected:
  /// What the emulator has said; empty if the kernel succeeded.
  std::string run(const std::string &body, const char *order = "") {
    mlir::DialectRegistry registry;
    registerTranslations(registry);
    mlir::registerNVVMDialectTranslation(registry);
    mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
    auto module =
        mlir::parseSourceString<mlir::ModuleOp>(makeKernel(body), &context);
    Manifest manifest;
    manifest.entry = "tw_k";
    manifest.triple = "nvptx64-nvidia-cuda";
    manifest.isEmulated = true;
    manifest.arguments = {{"y",
                           ArgumentRole::Output,
                           ElementType::I32,
                           {{SizeExpr::Kind::Constant, 64}}}};
    GPULaunch launch{"k", {SizeExpr::Kind::Constant, 1}, 64, {{0, {}}}};
    llvm::Expected<Artifacts> built =
        buildGPULibrary(*module, manifest, launch);
    if (!built)
      return llvm::toString(built.takeError());

    ScratchFolder folder;
    EXPECT_TRUE(folder.create(testing::TempDir()));
    EXPECT_TRUE(writeFile(folder / "k.so", {built->library}));
    Result<KernelLibrary> library =
        KernelLibrary::load(folder / "k.so", manifest);
    if (!library)
      return library.fault().message;
    arguments = std::move(*KernelArguments::create(manifest, {}));
    setenv("TILEWELD_WARP_ORDER", order, /*replace=*/1);
    testing::internal::CaptureStderr();
    int32_t status = library->call(arguments);
    std::string said = testing::internal::GetCapturedStderr();
    EXPECT_EQ(status,
              said.empty() ? 0 : static_cast<int>(EntryStatus::EmulationFault));
    return said;
  }

  void expectFault(const std::string &body, const std::string &fault) {
    std::string said = run(body);
    EXPECT_NE(said.find(fault), std::string::npos) << said;
  }

  int32_t getOutput(size_t index) {
    return arguments.getTensors()[0].as<int32_t>()[index];
  }

  KernelArguments arguments;
};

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
  expectFault("%next = llvm.getelementptr %own[1] : (!llvm.ptr<3>) -> "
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

TEST_F(Emulator, RefusesWhatItCannotRun) {
  expectFault("nvvm.read.ptx.sreg.clock : i32", "cannot emulate");
}

} // namespace
