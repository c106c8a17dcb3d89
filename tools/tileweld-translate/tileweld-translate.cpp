// Prints a kernel file as `tw` IR.

#include "tileweld/Driver/Compile.h"
#include "tileweld/Driver/Diagnostics.h"
#include "tileweld/Runtime/Files.h"
#include "tileweld/Version.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

#include <array>
#include <csignal>

namespace cl = llvm::cl;
using namespace tileweld;

namespace {

struct Flags {
  cl::OptionCategory category{"Options"};
  cl::opt<bool> importJSON{"import-json", cl::Required, cl::cat(category),
                           cl::desc("Translate kernel JSON to tw IR")};
  cl::opt<std::string> input{cl::Positional, cl::init("-"), cl::cat(category),
                             cl::desc("<kernel file>")};
  cl::opt<std::string> output{"o", cl::init("-"), cl::cat(category),
                              cl::value_desc("file"),
                              cl::desc("Where to write the IR")};
};

Status write(const Flags &flags, std::string_view text) {
  if (flags.output == "-") {
    llvm::outs() << text;
    return {};
  }
  std::array<std::filesystem::path, 1> inputs = {flags.input.getValue()};
  std::array<std::filesystem::path, 1> outputs = {flags.output.getValue()};
  if (Status usable = checkOutputPath(outputs.front(), inputs); !usable)
    return usable;
  return replaceFiles(outputs, [&](size_t, const std::filesystem::path &path) {
    return writeFile(path, {text});
  });
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  // A write past the file size limit then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::SetVersionPrinter(
      [](llvm::raw_ostream &os) { os << "Tileweld " TILEWELD_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv, "Prints a kernel file as tw IR\n");

  std::string path = flags.input == "-" ? "/dev/stdin" : flags.input.getValue();
  std::unique_ptr<mlir::MLIRContext> context = createContext();
  mlir::ScopedDiagnosticHandler handler(
      context.get(), [&](mlir::Diagnostic &diagnostic) {
        printDiagnostic(diagnostic, path, llvm::errs());
      });
  mlir::OwningOpRef<mlir::ModuleOp> module = loadKernel(path, *context);
  if (!module)
    return 1;

  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream, mlir::OpPrintingFlags()
                            .assumeVerified()
                            .enableDebugInfo()
                            .useLocalScope());
  stream << "\n";
  Status written = write(flags, text);
  if (!written)
    llvm::errs() << written.fault().message << "\n";
  return written ? 0 : 1;
}
