#include "tileweld/Dialect/TW/TWOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tileweld {

ParseResult FusionOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> arguments;
  auto parseInput = [&]() -> ParseResult {
    OpAsmParser::Argument &argument = arguments.emplace_back();
    OpAsmParser::UnresolvedOperand input;
    return failure(parser.parseArgument(argument) || parser.parseEqual() ||
                   parser.parseOperand(input) ||
                   parser.parseColonType(argument.type) ||
                   parser.resolveOperand(input, argument.type, state.operands));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseInput))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("schedule")) &&
      (parser.parseLParen() ||
       parser.parseAttribute(state.getOrAddProperties<Properties>().schedule) ||
       parser.parseRParen()))
    return failure();
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), arguments) ||
                 parser.parseArrowTypeList(state.types));
}

void FusionOp::print(OpAsmPrinter &printer) {
  printer << '(';
  llvm::interleaveComma(llvm::zip(getBody()->getArguments(), getInputs()),
                        printer, [&](auto pair) {
                          auto [argument, input] = pair;
                          printer << argument << " = " << input << " : "
                                  << input.getType();
                        });
  printer << ')';
  if (ScheduleAttr schedule = getScheduleAttr())
    printer << " schedule(" << schedule << ')';
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           {getScheduleAttrName()});
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
  printer.printArrowTypeList(getResultTypes());
}

/// Verifies the body of a fusion or a tile, and returns what it yields.
static FailureOr<TypeRange> verifyBody(Operation *owner, Block &body) {
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValues().empty())
    return owner->emitOpError("body must end with a tw.yield of some value");
  for (Operation &op : body.without_terminator())
    if (!isCoreOp(&op))
      return op.emitOpError("cannot be in a fusion, which holds only "
                            "pointwise, indexing and combining ops");
  return TypeRange(yield.getValues());
}

LogicalResult FusionOp::verifyRegions() {
  FailureOr<TypeRange> yielded = verifyBody(*this, *getBody());
  if (failed(yielded))
    return failure();
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes()))
    return emitOpError() << "body takes ("
                         << TypeRange(getBody()->getArguments())
                         << "), but the operands are ("
                         << TypeRange(getInputs()) << ")";
  if (!llvm::equal(*yielded, getResultTypes()))
    return emitOpError() << "body yields (" << *yielded
                         << "), but the results are (" << getResultTypes()
                         << ")";
  return success();
}

/// Buffers hold bools as bytes and integers without a sign.
static bool canHold(Type buffer, Type tensor) {
  Type stored = cast<MemRefType>(buffer).getElementType();
  Type element = cast<ShapedType>(tensor).getElementType();
  return stored == element ||
         (stored.isInteger() &&
          getElementBytes(stored) == getElementBytes(element));
}

static LogicalResult verifyBuffers(TileOp tile, StringRef role,
                                   TypeRange buffers, TypeRange tensors) {
  if (buffers.size() != tensors.size())
    return tile.emitOpError()
           << "has " << buffers.size() << " " << role
           << " buffers, but its body needs " << tensors.size();
  for (auto [index, buffer, tensor] : llvm::enumerate(buffers, tensors))
    if (!hasValidShape(tensor) || !canHold(buffer, tensor))
      return tile.emitOpError() << role << " " << index << " of type " << buffer
                                << " cannot hold " << tensor;
  return success();
}

LogicalResult TileOp::verifyRegions() {
  FailureOr<TypeRange> yielded = verifyBody(*this, *getBody());
  if (failed(yielded) ||
      failed(verifyBuffers(*this, "input", getInputs().getTypes(),
                           getBody()->getArgumentTypes())))
    return failure();
  return verifyBuffers(*this, "output", getOutputs().getTypes(), *yielded);
}

} // namespace tileweld
