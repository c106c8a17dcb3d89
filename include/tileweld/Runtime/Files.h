// Output files that appear together and whole, or not at all.

#ifndef TILEWELD_RUNTIME_FILES_H
#define TILEWELD_RUNTIME_FILES_H

#include "tileweld/Runtime/Result.h"

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

namespace tileweld {

/// A private folder that goes, with its contents, when its owner does.
class ScratchFolder {
public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder();

  Status create(const std::filesystem::path &parent);
  std::filesystem::path operator/(std::string_view name) const {
    return folder / name;
  }

private:
  std::filesystem::path folder;
};

/// The fault holds only the system's reason.
Status writeFile(const std::filesystem::path &path,
                 std::initializer_list<std::string_view> pieces);

/// Fails if `output` could not be written, or is one of `inputs`.
Status checkOutputPath(const std::filesystem::path &output,
                       std::span<const std::filesystem::path> inputs = {});

/// Has `write` make each of `outputs`, which share a folder, under a temporary
/// name, and then moves all into place. A failure leaves earlier files as they
/// were.
Status replaceFiles(
    std::span<const std::filesystem::path> outputs,
    const std::function<Status(size_t index, const std::filesystem::path &)>
        &write);

} // namespace tileweld

#endif // TILEWELD_RUNTIME_FILES_H
