#include "tileweld/Target/Disassemble.h"

#include "llvm-c/Disassembler.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/TargetSelect.h"

#include <array>

namespace tileweld {
namespace {

using Decoder = std::unique_ptr<void, decltype(&LLVMDisasmDispose)>;

Decoder createDecoder(const llvm::Triple &triple) {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllDisassemblers();
  return {LLVMCreateDisasmCPUFeatures(triple.str().c_str(), "",
                                      triple.isAArch64() ? "+all" : "", nullptr,
                                      0, nullptr, nullptr),
          LLVMDisasmDispose};
}

void printCode(const Decoder &decoder, llvm::StringRef code, uint64_t address,
               llvm::raw_ostream &os) {
  llvm::SmallVector<uint8_t> bytes(code.bytes());
  std::array<char, 256> text{};
  for (size_t offset = 0; offset < bytes.size();) {
    size_t length = LLVMDisasmInstruction(
        decoder.get(), &bytes[offset], bytes.size() - offset, address + offset,
        text.data(), text.size());
    os << llvm::formatv("  {0:x-}:{1}\n", address + offset,
                        length ? text.data() : "\t(unknown)");
    offset += std::max<size_t>(length, 1);
  }
}

llvm::Error printFunction(const Decoder &decoder,
                          const llvm::object::ELFSymbolRef &function,
                          llvm::raw_ostream &os) {
  llvm::StringRef name;
  llvm::StringRef contents;
  uint64_t address = 0;
  auto section = function.getSection();
  if (!section)
    return section.takeError();
  if (*section == function.getObject()->section_end())
    return llvm::Error::success();
  if (llvm::Error error = llvm::joinErrors(
          function.getName().moveInto(name),
          llvm::joinErrors(function.getAddress().moveInto(address),
                           (*section)->getContents().moveInto(contents))))
    return error;
  os << name << ":\n";
  printCode(
      decoder,
      contents.substr(address - (*section)->getAddress(), function.getSize()),
      address, os);
  return llvm::Error::success();
}

} // namespace

llvm::Expected<std::string> disassemble(llvm::StringRef libraryPath) {
  auto file = llvm::object::ObjectFile::createObjectFile(libraryPath);
  if (!file)
    return file.takeError();
  auto *library =
      llvm::dyn_cast<llvm::object::ELFObjectFileBase>(file->getBinary());
  Decoder decoder = createDecoder(file->getBinary()->makeTriple());
  if (!library || !decoder)
    return llvm::createStringError("not the library of a kernel");

  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const llvm::object::ELFSymbolRef &symbol : library->symbols())
    if (symbol.getELFType() == llvm::ELF::STT_FUNC)
      if (llvm::Error error = printFunction(decoder, symbol, stream))
        return error;
  return text;
}

} // namespace tileweld
