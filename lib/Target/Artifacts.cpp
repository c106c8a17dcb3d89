#include "tileweld/Target/Artifacts.h"

#include "tileweld/Runtime/Files.h"
#include "tileweld/Target/Header.h"

#include "llvm/ADT/STLExtras.h"

#include <vector>

namespace fs = std::filesystem;

namespace tileweld {
namespace {

/// The library comes last, so that whoever sees it finds the others.
std::vector<fs::path> getPaths(llvm::StringRef libraryPath, bool hasPTX,
                               bool hasWeights) {
  fs::path library = libraryPath.str();
  std::vector<fs::path> paths{getManifestPath(library),
                              fs::path(library).replace_extension(".h"),
                              library};
  if (hasPTX)
    paths.insert(paths.begin(), fs::path(library).replace_extension(".ptx"));
  if (hasWeights)
    paths.insert(paths.begin(), getWeightsPath(library));
  return paths;
}

llvm::Error toError(const Status &status) {
  return status ? llvm::Error::success()
                : llvm::createStringError(status.fault().message);
}

} // namespace

llvm::Error checkOutputPaths(llvm::StringRef libraryPath,
                             llvm::ArrayRef<std::string> inputPaths,
                             bool hasPTX, bool hasWeights) {
  std::vector<fs::path> inputs(inputPaths.begin(), inputPaths.end());
  std::vector<fs::path> paths = getPaths(libraryPath, hasPTX, hasWeights);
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
  bool hasPTX = !artifacts.ptx.empty();
  const Tensor *weights = artifacts.weights.get();
  if (llvm::Error error =
          checkOutputPaths(libraryPath, {}, hasPTX, weights != nullptr))
    return error;
  std::string manifest = artifacts.manifest.toJson();
  std::string header = makeHeader(artifacts.manifest);
  std::vector<std::string_view> contents{manifest, header, artifacts.library};
  if (hasPTX)
    contents.insert(contents.begin(), artifacts.ptx);
  if (weights)
    contents.emplace(contents.begin(),
                     reinterpret_cast<const char *>(weights->data()),
                     weights->getNumBytes());
  return toError(replaceFiles(getPaths(libraryPath, hasPTX, weights != nullptr),
                              [&](size_t index, const fs::path &path) {
                                return writeFile(path, {contents[index]});
                              }));
}

} // namespace tileweld
