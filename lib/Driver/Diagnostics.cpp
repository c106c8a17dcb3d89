#include "tileweld/Driver/Diagnostics.h"

#include "mlir/IR/Location.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tileweld {
namespace {

StringRef getSeverityName(DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Error:
    return "error";
  case DiagnosticSeverity::Warning:
    return "warning";
  case DiagnosticSeverity::Remark:
    return "remark";
  case DiagnosticSeverity::Note:
    return "note";
  }
  llvm_unreachable("unknown severity");
}

} // namespace

std::string describeLocation(Location location, StringRef fallback) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place) {
    auto name = location->findInstanceOf<NameLoc>();
    return name ? name.getName().str() : fallback.str();
  }
  if (place.getLine() == 0)
    return place.getFilename().str();
  return llvm::formatv("{0}:{1}:{2}", place.getFilename().strref(),
                       place.getLine(), place.getColumn());
}

void printDiagnostic(Diagnostic &diagnostic, StringRef fallback,
                     raw_ostream &stream) {
  stream << describeLocation(diagnostic.getLocation(), fallback) << ": "
         << getSeverityName(diagnostic.getSeverity()) << ": " << diagnostic
         << "\n";
  for (Diagnostic &note : diagnostic.getNotes())
    printDiagnostic(note, fallback, stream);
}

} // namespace tileweld
