#include "tileweld/Runtime/Files.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <unistd.h>

namespace fs = std::filesystem;

namespace tileweld {
namespace {

std::string describeErrno() { return std::generic_category().message(errno); }

Fault refuse(const fs::path &output, const std::string &reason) {
  return {"cannot write '" + output.string() + "': " + reason};
}

fs::path getFolder(const fs::path &file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

/// Moves the files `0`, `1`... of `staging` to `outputs`, or puts all back.
Status commit(const ScratchFolder &staging, std::span<const fs::path> outputs) {
  auto getBackup = [&](size_t i) {
    return staging / ("old" + std::to_string(i));
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::error_code error;
    fs::create_hard_link(outputs[i], getBackup(i), error);
    if (error)
      fs::copy_file(outputs[i], getBackup(i), error);
    fs::rename(staging / std::to_string(i), outputs[i], error);
    if (!error)
      continue;
    Fault fault = refuse(outputs[i], error.message());
    for (size_t done = 0; done < i; ++done) {
      fs::rename(getBackup(done), outputs[done], error);
      if (error)
        fs::remove(outputs[done], error);
    }
    return fault;
  }
  return {};
}

} // namespace

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!folder.empty())
    fs::remove_all(folder, ignored);
}

Status ScratchFolder::create(const fs::path &parent) {
  std::string pattern = parent / ".tileweld-XXXXXX";
  if (!mkdtemp(pattern.data()))
    return refuse(parent, describeErrno());
  folder = pattern;
  return {};
}

Status writeFile(const fs::path &path,
                 std::initializer_list<std::string_view> pieces) {
  std::ofstream file(path, std::ios::binary);
  for (std::string_view piece : pieces)
    file << piece;
  file.close();
  if (!file)
    return Fault{describeErrno()};
  return {};
}

Status checkOutputPath(const fs::path &output,
                       std::span<const fs::path> inputs) {
  std::error_code ignored;
  for (const fs::path &input : inputs)
    if (fs::equivalent(output, input, ignored))
      return refuse(output, "it is also an input");
  if (fs::exists(output, ignored) && !fs::is_regular_file(output, ignored))
    return refuse(output, "it is not a regular file");
  if (access((getFolder(output) / ".").c_str(), W_OK) != 0)
    return refuse(output, describeErrno());
  return {};
}

Status
replaceFiles(std::span<const fs::path> outputs,
             const std::function<Status(size_t, const fs::path &)> &write) {
  if (outputs.empty())
    return {};
  for (const fs::path &output : outputs)
    if (Status checked = checkOutputPath(output); !checked)
      return checked;
  ScratchFolder staging;
  if (Status created = staging.create(getFolder(outputs.front())); !created)
    return created;
  for (size_t i = 0; i < outputs.size(); ++i)
    if (Status written = write(i, staging / std::to_string(i)); !written)
      return refuse(outputs[i], written.fault().message);
  return commit(staging, outputs);
}

} // namespace tileweld
