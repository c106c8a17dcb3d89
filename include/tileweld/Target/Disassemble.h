// Shows the machine code of a compiled kernel.

#ifndef TILEWELD_TARGET_DISASSEMBLE_H
#define TILEWELD_TARGET_DISASSEMBLE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace tileweld {

/// Lists each function of the library under its name, an instruction a line.
llvm::Expected<std::string> disassemble(llvm::StringRef libraryPath);

} // namespace tileweld

#endif // TILEWELD_TARGET_DISASSEMBLE_H
