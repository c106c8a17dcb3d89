#include "Settings.h"

#include "tileweld/Schedule/TargetDescription.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

#include <unistd.h>

namespace json = llvm::json;

namespace tileweld::server {

constexpr int64_t kMaxWorkers = 24;
constexpr int64_t kMaxThreads = 4096;

void SocInfo::read(const Fields &info) {
  // Any other name is that of the client's own chip.
  std::string chip;
  info.read("socVersion", chip);
  if (!chip.empty() &&
      llvm::expectedToOptional(TargetDescription::lookup(chip)))
    options.target = chip;
  else if (chip.starts_with("sm_") || chip.starts_with("x86-64"))
    info.fail("'socVersion': " +
              llvm::toString(TargetDescription::lookup(chip).takeError()));
  int64_t cores = 0;
  info.read("coreNum", cores);
  if (cores < 0 || cores > kMaxThreads)
    info.fail("'coreNum' must be from 0 to " + llvm::Twine(kMaxThreads));
  else if (cores > 0)
    options.threads = cores;
  info.read("autoTilingMode", mode);
  info.read("offlineTune", isOffline);
  info.read("op_debug_dir", outputFolder);
  info.read("op_debug_level", debugLevel);
}

llvm::Error useBank(llvm::StringRef folder, ServerOptions &options) {
  if (folder.empty())
    return llvm::Error::success();
  if (!llvm::sys::fs::is_directory(folder) ||
      ::access(folder.str().c_str(), R_OK | W_OK | X_OK) != 0)
    return llvm::createStringError(
        "'" + folder +
        "' is not used as the bank: it is no folder that can be written");
  options.databasePath = (folder + "/tuning.jsonl").str();
  options.useDatabase = true;
  return llvm::Error::success();
}

llvm::Expected<Settings> Settings::read(const json::Object &content,
                                        const ServerOptions &defaults,
                                        Outcome &log) {
  Settings settings;
  Fields fields(&content);
  int64_t workers = 1;
  fields.require("process_num").read("process_num", workers);
  if (workers < 1 || workers > kMaxWorkers)
    fields.fail("'process_num' must be from 1 to " + llvm::Twine(kMaxWorkers));
  settings.workers = workers;
  fields.read("para_debug_path", settings.debugDumpFolder);
  Fields soc = fields.require("SocInfo").getObject("SocInfo");
  settings.soc.options = defaults;
  settings.soc.read(soc);

  Fields tuning = fields.getObject("TuneInfo");
  if (const json::Array *names = tuning.getList("tune_op_list"))
    for (const json::Value &name : *names)
      if (name.getAsString().value_or("") != "")
        settings.namesToTune.insert(*name.getAsString());
  if (settings.soc.isOffline) {
    settings.tuneDumpFolder = settings.soc.outputFolder + "/tune_dump";
    tuning.read("tune_dump_path", settings.tuneDumpFolder);
  }
  std::string bank;
  soc.read("op_bank_path", bank);
  tuning.read("tune_bank_path", bank);
  if (llvm::Error error = fields.takeError())
    return error;
  if (llvm::Error error = useBank(bank, settings.soc.options))
    log.log(Level::Error, llvm::toString(std::move(error)));
  return settings;
}

llvm::Expected<KernelContent> KernelContent::read(const json::Object &content,
                                                  const Settings &settings) {
  KernelContent kernel;
  Fields fields(&content);
  fields.read("fusion_op_name", kernel.name);
  fields.read("full_name", kernel.fullName);
  kernel.soc = settings.soc;
  kernel.soc.read(fields.getObject("SocInfo"));
  const json::Array *nodes = fields.require("op_list").getList("op_list");
  if (llvm::Error error = fields.takeError())
    return error;
  for (const json::Value &element : *nodes) {
    const json::Object *node = element.getAsObject();
    if (!node)
      return llvm::createStringError("each node must be an object");
    if (node->getString("type") != "Data")
      kernel.functions.push_back(
          node->getString("func_name").value_or("").lower());
  }
  return kernel;
}

static bool isContraction(llvm::StringRef function) {
  return function.contains("mat_mul") || function.contains("matmul") ||
         function.contains("conv2d") || function.contains("conv3d");
}

void selectTuner(const Settings &settings, const KernelContent &kernel,
                 Task &task) {
  if (!settings.namesToTune.empty() &&
      !settings.namesToTune.contains(kernel.fullName))
    return;
  auto hasMode = [](const SocInfo &soc, llvm::StringRef mode) {
    return llvm::StringRef(soc.mode).contains(mode);
  };
  task.retunes = llvm::sys::Process::GetEnv("REPEAT_TUNE") == "true";
  if (kernel.soc.isOffline) {
    task.tuner = "rl";
  } else if (hasMode(kernel.soc, "GA") && hasMode(settings.soc, "GA") &&
             llvm::any_of(kernel.functions, isContraction)) {
    task.tuner = "ga";
    task.mustTune = kernel.functions.size() > 1;
  } else if (hasMode(kernel.soc, "RL")) {
    task.tuner = "rl";
    task.mustTune = task.retunes;
  }
}

} // namespace tileweld::server
