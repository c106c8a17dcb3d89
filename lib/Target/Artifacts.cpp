#include "tileweld/Target/Artifacts.h"

#include "tileweld/Runtime/Files.h"
#include "tileweld/Target/Header.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace fs = std::filesystem;

namespace tileweld {
namespace {

/// The library comes last, so that whoever sees it finds the others.
std::array<fs::path, 3> getPaths(llvm::StringRef libraryPath) {
  fs::path library = libraryPath.str();
  return {getManifestPath(library), fs::path(library).replace_extension(".h"),
          library};
}

llvm::Error toError(const Status &status) {
  return status ? llvm::Error::success()
                : llvm::createStringError(status.fault().message);
}

} // namespace

llvm::Error checkOutputPaths(llvm::StringRef libraryPath,
                             llvm::ArrayRef<std::string> inputPaths) {
  std::vector<fs::path> inputs(inputPaths.begin(), inputPaths.end());
  std::array<fs::path, 3> paths = getPaths(libraryPath);
  for (const fs::path &path : llvm::reverse(paths))
    if (llvm::Error error = toError(checkOutputPath(path, inputs)))
      return error;
  if (paths.back().extension() != ".so")
    return llvm::createStringError("cannot write '" + libraryPath +
                                   "': the library's name must be NAME.so");
  return llvm::Error::success();
}

llvm::Error writeArtifacts(const Artifacts &artifacts,
                           llvm::StringRef libraryPath) {
  if (llvm::Error error = checkOutputPaths(libraryPath, {}))
    return error;
  std::array<std::string, 3> contents{artifacts.manifest.toJson(),
                                      makeHeader(artifacts.manifest),
                                      artifacts.library};
  return toError(replaceFiles(getPaths(libraryPath),
                              [&](size_t index, const fs::path &path) {
                                return writeFile(path, {contents[index]});
                              }));
}

} // namespace tileweld
