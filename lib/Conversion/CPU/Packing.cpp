#include "Packing.h"

#include "../Builder/Lanes.h"
#include "../Elements/Shuffles.h"
#include "DotProduct.h"
#include "Pieces.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

Packer::Packer(TileContext &context, const PackedTiling &packed,
               Scratch &scratch)
    : context(context), builder(context.builder), packed(packed),
      scale(BlockScale::find(packed, context.target)) {
  if (int64_t elements = packed.getPackedRowElements())
    rowBuffer = scratch.allocate(elements, packed.getElementType());
  if (int64_t elements = packed.getPackedColumnElements())
    columnBuffer = scratch.allocate(elements, packed.getElementType());
}

/// The factor's loops in the order that reads its source most nearly in order.
static LoopList getReadingOrder(const Factor &factor) {
  if (factor.load)
    return factor.load->loops;
  LoopList order = factor.value.loops;
  auto isOwn = [&](unsigned loop) {
    return llvm::is_contained(factor.loops, loop);
  };
  auto getRank = [&](unsigned loop) {
    return std::pair(isOwn(loop) == isOwn(factor.contiguousLoop),
                     loop == factor.contiguousLoop);
  };
  llvm::stable_sort(order, [&](unsigned lhs, unsigned rhs) {
    return getRank(lhs) < getRank(rhs);
  });
  return order;
}

void Packer::pack(const Factor &factor, ArrayRef<int64_t> widths,
                  const Ranges &piece, Value buffer, const Cut &major,
                  int64_t majorStride, const Cut &minor, BoxLocator locate) {
  Tiling tiling = context.tiling.withWidths(widths);
  TileContext packing{context.tile, context.nest, tiling, context.target,
                      builder};
  LoopList layout = major.loops;
  layout.append(minor.loops);
  std::optional<unsigned> group = packed.contraction.group;
  if (group)
    layout.push_back(*group);
  emitLoops(
      ElementGenerator(packing), getReadingOrder(factor), piece,
      [&](ElementGenerator &step) {
        Value values =
            step.rearrange(step.get(factor.value), factor.value.loops, layout);
        if (group)
          values = reinterpretLanes(builder, values, packed.getElementType());
        Box box = locate(getBoxInPiece(step, minor, piece));
        int64_t lanes = step.getLanes(minor.loops);
        for (auto [index, position] : llvm::enumerate(
                 getPositions(builder, getBoxInPiece(step, major, piece))))
          storeBox(builder, sliceLanes(builder, values, index * lanes, lanes),
                   buffer,
                   shift(builder, box, builder.mul(position, majorStride)));
      });
}

RowMatrix Packer::getRows(const Ranges &piece) {
  const Factor &rows = packed.contraction.rows;
  if (!rowBuffer)
    return {context.getBuffer(packed.storedRows->input),
            locateStart(builder, *packed.storedRows, piece),
            {*packed.storedRows, packed.chunks},
            {*packed.storedRows, packed.terms}};
  bool byTerm = packed.packsRowsByTerm();
  int64_t pitch = packed.getPackedRowPitch();
  pack(rows, packed.getRowPackingStep(), piece, rowBuffer,
       byTerm ? packed.chunks : packed.terms, pitch,
       byTerm ? packed.terms : packed.chunks, [](Box box) { return box; });
  return {rowBuffer, builder.constant(0), Extent(byTerm ? pitch : 1),
          Extent(byTerm ? 1 : pitch)};
}

Value Packer::locatePackedColumn(Value column) {
  int64_t width = packed.getPanelWidth();
  if (width == packed.getPaddedColumns())
    return column;
  Value inPanel =
      builder.createOrFold<arith::RemUIOp>(column, builder.constant(width));
  return builder.add(
      builder.mul(builder.sub(column, inPanel), packed.terms.getCapacity()),
      inPanel);
}

/// The sums of the padding are dropped, but stale subnormals would be slow.
void Packer::clearPadding(const Ranges &piece) {
  int64_t unit = packed.getColumnUnit();
  if (packed.columns.granule % unit == 0)
    return;
  Value last = builder.add(countElements(builder, packed.columns, piece), -1);
  Value start = locatePackedColumn(
      builder.createOrFold<arith::AndIOp>(last, builder.constant(~(unit - 1))));
  Value zeros =
      builder.splat(builder.getZeroAttr(packed.getElementType()), unit);
  builder.emitFor(
      builder.constant(0), countElements(builder, packed.terms, piece), 1, {},
      [&](Value term, ValueRange) {
        Value offset =
            builder.add(start, builder.mul(term, packed.getPanelWidth()));
        storeBox(builder, zeros, columnBuffer, BoxSide{unit, offset, unit});
        return Carried();
      });
}

std::optional<Multipliers> Packer::getMultipliers() const {
  if (!scale)
    return std::nullopt;
  return Multipliers{scale->words, packed.getPackedColumnElements() / 2};
}

/// Each multiplier becomes both halves of a word.
Value Packer::getMultiplierWords(ElementGenerator &step) {
  Value bytes = step.rearrange(step.get(scale->multiplier),
                               scale->multiplier.loops, packed.columns.loops);
  Lanes words(builder,
              arith::ExtSIOp::create(
                  builder,
                  VectorType::get(countLanes(bytes), builder.getI32Type()),
                  bytes));
  return (words << 16) | (words & 0xFFFF);
}

/// They lie as the first term of their block does.
void Packer::packMultipliers(const Ranges &piece) {
  SmallVector<int64_t> widths = packed.getColumnPackingStep();
  for (unsigned loop : packed.terms.loops)
    widths[loop] = 1;
  Tiling tiling = context.tiling.withWidths(widths);
  TileContext packing{context.tile, context.nest, tiling, context.target,
                      builder};
  LoopList loops = packed.batch.loops;
  llvm::append_range(
      loops, ArrayRef(packed.terms.loops).drop_back(scale->inner.size()));
  loops.append(packed.columns.loops);
  emitLoops(
      ElementGenerator(packing), loops, piece, [&](ElementGenerator &outer) {
        Value words = getMultiplierWords(outer);
        ElementGenerator step = outer;
        for (unsigned loop : scale->inner)
          step = step.enter(loop, builder.constant(0), 1);
        Box box = getBoxInPiece(step, packed.columns, piece);
        Value column = getOffset(builder, box);
        Value term =
            getOffset(builder, getBoxInPiece(step, packed.terms, piece));
        Value distance =
            builder.add(builder.sub(locatePackedColumn(column), column),
                        builder.mul(term, packed.getPanelWidth()));
        storeBox(builder, words, columnBuffer,
                 shift(builder, box,
                       builder.add(distance, getMultipliers()->distance)));
      });
}

ColumnMatrix Packer::getStoredColumns(const Ranges &piece, int64_t termsAhead,
                                      int64_t columnsAhead) {
  const StridedAccess &load = *packed.storedColumns;
  Extent termStride = Spacing(load, packed.terms).stride;
  Value start = builder.add(locateStart(builder, load, piece),
                            builder.extent(termStride * termsAhead));
  auto locate = [this, &load, start, columnsAhead](Value column) {
    Value offset = start;
    Value rest = builder.add(column, columnsAhead);
    for (unsigned loop : llvm::reverse(packed.columns.loops)) {
      Value index = rest;
      const Extent &extent = context.nest.getLoops()[loop].extent;
      if (loop != packed.columns.loops.front()) {
        index = arith::RemUIOp::create(builder, rest, builder.extent(extent));
        rest = arith::DivUIOp::create(builder, rest, builder.extent(extent));
      }
      offset = builder.add(offset, builder.mul(index, load.strides[loop]));
    }
    return offset;
  };
  return {context.getBuffer(load.input), locate, termStride};
}

/// The last loops of the terms, as many as are worth unrolling. What unpacks
/// two terms from a byte then knows which one it takes.
size_t Packer::countUnrolledLoops() const {
  constexpr int64_t kMaxUnrolledTerms = 8;
  if (scale)
    return scale->inner.size();
  if (!rowBuffer && !Spacing(*packed.storedRows, packed.terms).isEven())
    return 0;
  size_t count = 0;
  int64_t terms = 1;
  for (auto [loop, size] : llvm::zip_equal(llvm::reverse(packed.terms.loops),
                                           llvm::reverse(packed.terms.sizes))) {
    if (context.nest.getLoops()[loop].extent != Extent(size) ||
        kMaxUnrolledTerms % (terms *= size) != 0)
      break;
    ++count;
  }
  return count;
}

/// Enters the first `count` loops of `cut` at their flattened `index` in
/// `piece`, the last of them with `width` iterations.
static ElementGenerator enterAt(ElementGenerator step, const Cut &cut,
                                size_t count, const Ranges &piece, Value index,
                                int64_t width) {
  IndexBuilder &builder = step.getContext().builder;
  for (size_t position : llvm::reverse(llvm::seq(count))) {
    Value own = index;
    if (position > 0) {
      Value size = builder.constant(cut.sizes[position]);
      own = builder.createOrFold<arith::RemUIOp>(index, size);
      index = builder.createOrFold<arith::DivUIOp>(index, size);
    }
    unsigned loop = cut.loops[position];
    step = step.enter(loop, builder.add(piece[loop].begin, own),
                      std::exchange(width, 1));
  }
  return step;
}

void Packer::unrollColumns(ElementGenerator step, ArrayRef<unsigned> loops,
                           function_ref<void(Value)> use) {
  if (!loops.empty()) {
    const Extent &extent = context.nest.getLoops()[loops.front()].extent;
    for (int64_t index : llvm::seq(extent.getFactor()))
      unrollColumns(step.enter(loops.front(), builder.constant(index), 1),
                    loops.drop_front(), use);
    return;
  }
  const Indexed &value =
      scale ? scale->small : packed.contraction.columns.value;
  LoopList layout = packed.columns.loops;
  layout.push_back(*packed.contraction.group);
  use(step.rearrange(step.get(value), value.loops, layout));
}

ComputedColumns Packer::computeColumns(const Ranges &piece) {
  size_t unrolled = countUnrolledLoops();
  const Cut &terms = packed.terms;
  int64_t count = llvm::product_of(ArrayRef(terms.sizes).take_back(unrolled));
  auto emit = [=, this, &terms](Value term, Value column,
                                function_ref<void(Value)> use) {
    unsigned group = *packed.contraction.group;
    SmallVector<int64_t> widths(piece.size(), 1);
    widths[group] = context.nest.getLoops()[group].extent.getFactor();
    widths[packed.columns.loops.back()] = packed.sizes.getColumns();
    Tiling tiling = context.tiling.withWidths(widths);
    TileContext computing{context.tile, context.nest, tiling, context.target,
                          builder};
    Value zero = builder.constant(0);
    ElementGenerator step =
        ElementGenerator(computing).enter(group, zero, widths[group]);
    step =
        enterAt(step, packed.batch, packed.batch.loops.size(), piece, zero, 1);
    step = enterAt(step, packed.columns, packed.columns.loops.size(), piece,
                   column, packed.sizes.getColumns());
    step = enterAt(
        step, terms, terms.loops.size() - unrolled, piece,
        builder.createOrFold<arith::DivUIOp>(term, builder.constant(count)), 1);
    unrollColumns(step, ArrayRef(terms.loops).take_back(unrolled), use);
    return scale ? getMultiplierWords(step) : Value();
  };
  return {count, emit};
}

ColumnMatrix Packer::getColumns(const Ranges &piece) {
  if (!columnBuffer)
    return packed.storedColumns
               ? getStoredColumns(piece, 0, 0)
               : ColumnMatrix{{}, {}, 0, computeColumns(piece)};
  clearPadding(piece);
  Factor columns = packed.contraction.columns;
  if (scale) {
    columns.value = scale->small;
    packMultipliers(piece);
  }
  pack(columns, packed.getColumnPackingStep(), piece, columnBuffer,
       packed.terms, packed.getPanelWidth(), packed.columns, [&](Box box) {
         Value column = getOffset(builder, box);
         return shift(builder, std::move(box),
                      builder.sub(locatePackedColumn(column), column));
       });
  return {columnBuffer,
          [this](Value column) { return locatePackedColumn(column); },
          packed.getPanelWidth()};
}

std::optional<ColumnMatrix> Packer::getUpcomingColumns(const Ranges &piece) {
  if (!context.tiling.getSchedule().getPrefetch() ||
      !packed.hasRegularColumns())
    return std::nullopt;
  ColumnMatrix upcoming =
      !packed.terms.isWhole
          ? getStoredColumns(piece, packed.terms.getCapacity(), 0)
          : getStoredColumns(piece, 0,
                             columnBuffer ? packed.columns.getCapacity()
                                          : packed.sizes.getColumns());
  // Past the end may lie no page, and each prefetch would then walk the tables.
  const StridedAccess &load = *packed.storedColumns;
  Value last = builder.apply(load.offset, {});
  for (auto [loop, stride] :
       llvm::zip_equal(context.nest.getLoops(), load.strides))
    last = builder.add(
        last,
        builder.mul(builder.add(builder.extent(loop.extent), -1), stride));
  Value terms = countElements(builder, packed.terms, piece);
  Value limit = builder.sub(
      last, builder.mul(builder.add(terms, -1), upcoming.termStride));
  upcoming.locate = [this, locate = upcoming.locate, limit](Value column) {
    return builder.min(locate(column), limit);
  };
  return upcoming;
}
