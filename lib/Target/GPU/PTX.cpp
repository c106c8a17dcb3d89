#include "PTX.h"

#include "../Object.h"
#include "Kernels.h"

#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/IPO/Internalize.h"

namespace tileweld::cuda {
namespace {

/// The parameters of 8 bytes that PTX 8.0 allows, and that 8.1 does.
constexpr size_t kMaxOldParameters = 4096 / 8;
constexpr size_t kMaxParameters = 32764 / 8;

/// A toolkit that the user names is the only one to look in.
llvm::SmallVector<std::string> listLibdevicePaths() {
  constexpr const char *kInToolkit = "/nvvm/libdevice/libdevice.10.bc";
  for (const char *variable : {"CUDA_HOME", "CUDA_PATH"})
    if (auto root = llvm::sys::Process::GetEnv(variable);
        root && !root->empty())
      return {*root + kInToolkit};
  llvm::SmallVector<std::string> paths;
  if (llvm::ErrorOr<std::string> nvcc = llvm::sys::findProgramByName("nvcc"))
    paths.push_back(
        (llvm::sys::path::parent_path(*nvcc) + "/.." + kInToolkit).str());
  for (const std::string root : {"/usr/local/cuda", "/usr/lib/cuda"})
    paths.push_back(root + kInToolkit);
  return paths;
}

llvm::Error linkLibdevice(llvm::Module &module) {
  std::string needed;
  for (llvm::Function &function : module) {
    if (function.isDeclaration() && !function.isIntrinsic()) {
      needed = function.getName();
      function.setName("__nv_" + needed);
    }
  }
  if (needed.empty())
    return llvm::Error::success();

  llvm::SmallVector<std::string> paths = listLibdevicePaths();
  const auto *path = llvm::find_if(paths, [](const std::string &path) {
    return llvm::sys::fs::exists(path);
  });
  if (path == paths.end())
    return llvm::createStringError("the kernel needs '" + needed +
                                   "' from CUDA's libdevice, but there is no " +
                                   paths.front() +
                                   "; set CUDA_HOME to a CUDA toolkit");
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> libdevice =
      llvm::getLazyIRFileModule(*path, problem, module.getContext());
  if (!libdevice)
    return llvm::createStringError("cannot read libdevice from " + *path +
                                   ": " + problem.getMessage());
  libdevice->setTargetTriple(module.getTargetTriple());
  libdevice->setDataLayout(module.getDataLayout());
  auto hide = [](llvm::Module &linked, const llvm::StringSet<> &added) {
    llvm::internalizeModule(linked, [&](const llvm::GlobalValue &value) {
      return !added.contains(value.getName());
    });
  };
  bool failed = llvm::Linker::linkModules(module, std::move(libdevice),
                                          llvm::Linker::LinkOnlyNeeded, hide);
  if (failed || llvm::any_of(module, [](const llvm::Function &function) {
        return function.isDeclaration() &&
               function.getName().starts_with("__nv_");
      }))
    return llvm::createStringError(*path + " lacks a function of libdevice");
  return llvm::Error::success();
}

/// An external array is the shared memory whose size the launch gives.
void leaveSizeToLaunch(llvm::GlobalVariable &shared) {
  auto *external = new llvm::GlobalVariable(
      *shared.getParent(),
      llvm::ArrayType::get(llvm::Type::getInt8Ty(shared.getContext()), 0),
      /*isConstant=*/false, llvm::GlobalValue::ExternalLinkage,
      /*Initializer=*/nullptr, "", &shared, llvm::GlobalValue::NotThreadLocal,
      shared.getAddressSpace());
  external->setAlignment(shared.getAlign());
  external->takeName(&shared);
  shared.replaceAllUsesWith(external);
  shared.eraseFromParent();
}

} // namespace

llvm::Expected<std::string> compileToPTX(llvm::Module &module,
                                         const Manifest &manifest,
                                         llvm::ArrayRef<GPULaunch> launches) {
  size_t parameters = 0;
  for (const GPULaunch &launch : launches) {
    parameters = std::max(parameters, launch.parameters.size());
    if (getRequestedSharedBytes(launch) != 0)
      leaveSizeToLaunch(*module.getNamedGlobal(launch.name + "_shared"));
    for (const std::string &name : getKernelNames(launch)) {
      llvm::Function *kernel = module.getFunction(name);
      kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
      kernel->addFnAttr("nvvm.maxntid", std::to_string(launch.threads));
      if (launch.minResidentBlocks != 0)
        kernel->addFnAttr("nvvm.minctasm",
                          std::to_string(launch.minResidentBlocks));
    }
  }
  if (parameters > kMaxParameters)
    return llvm::createStringError(
        "a fusion takes %zu buffers, but a GPU launch has room for %zu",
        parameters, kMaxParameters);

  llvm::Triple triple(manifest.triple);
  auto machine =
      createTargetMachine(triple, manifest.cpu,
                          parameters > kMaxOldParameters ? "+ptx81" : "+ptx80");
  if (!machine)
    return machine.takeError();
  module.setTargetTriple(triple);
  module.setDataLayout((*machine)->createDataLayout());
  if (llvm::Error error = linkLibdevice(module))
    return error;
  return compileToAssembly(module, **machine);
}

} // namespace tileweld::cuda
