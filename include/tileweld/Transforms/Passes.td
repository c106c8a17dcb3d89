#ifndef TILEWELD_TRANSFORMS_PASSES_TD
#define TILEWELD_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerAssertsPass : Pass<"tw-lower-asserts", "::mlir::func::FuncOp"> {
  let summary = "Turns the assertions into one result, the status";
  let description = [{
    Runs first. Appends a `tw.status` result that is the number of the first
    `tw.assert` that fails, or 0. Only pure ops remain, so the checks fuse, are
    scheduled and are emitted like any other work. A loop with assertions carries
    a status of its own.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def HoistInvariantsPass : Pass<"tw-hoist-invariants", "::mlir::func::FuncOp"> {
  let summary = "Moves work that is the same in each step out of its loop";
  let description = [{
    Runs before the passes that pack weights. A loop whose count is converted
    from a bool is a branch, and keeps its ops.
  }];
}

def PropagateLayoutPass : Pass<"tw-propagate-layout", "::mlir::func::FuncOp"> {
  let summary = "Keeps tensors channels-last from one convolution to the next";
  let description = [{
    Runs before `tw-decompose`. Moves the transpose that follows a `tw.conv`
    down through pointwise ops, views, reductions, concatenations and reshapes,
    until it cancels with the one before another. The same goes for the
    transpose of an argument that is channels-last.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def SplitPhasesPass : Pass<"tw-split-phases", "::mlir::func::FuncOp"> {
  let summary = "Rewrites transposed convolutions as plain ones";
  let description = [{
    Runs before `tw-decompose`. With a stride, each position of the result of a
    `tw.conv_transpose` meets only some taps, which its *phase* decides. The
    phases with equally many taps become the filters of one `tw.conv`, and the
    result takes its elements from those in turn. No zero is inserted.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def IntegerProductsPass : Pass<"tw-integer-products", "::mlir::func::FuncOp"> {
  let summary = "Multiplies quantised tensors as 8-bit integers";
  let description = [{
    Runs before `tw-decompose`. It takes each `tw.matmul` and `tw.conv` whose
    operands are 8-bit integers, less a zero point and perhaps dequantised, if
    zero points and scales are the same for all terms of a sum. The product then
    has the bytes as operands, shifted to the signs that the target's
    instruction wants, and its terms are padded to a multiple of four. Zero
    points become sums of rows and of columns, and scales apply to the result.

    Views and concatenations of quantised tensors move the bytes, not floats.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"native"}],
           "The target whose instructions multiply">,
  ];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def QuantizeWeightsPass : Pass<"tw-quantize-weights", "::mlir::func::FuncOp"> {
  let summary = "Rounds the constant weights of products and embeddings";
  let description = [{
    Runs just before `tw-hoist-constants`, which moves the ops that round and
    pack a constant matrix out of the kernel. Products and gathers get ops that
    unpack it. On a CPU, a product also rounds each of its rows to 8 bits, and
    multiplies integers.
  }];
  let options = [
    Option<"format", "format", "std::string", [{"int8"}], "`int8` or `int4`">,
    ListOption<"keep", "keep", "std::string",
               "The nodes whose weights stay as they are">,
    Option<"target", "target", "std::string", [{"native"}],
           "The target whose instructions multiply">,
    Option<"layerErrors", "layer-errors", "bool", "false",
           "Keep all results, and add one for each layer: the sums of the "
           "squares of its error and of its exact result">,
  ];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def PadImagesPass : Pass<"tw-pad-images", "::mlir::func::FuncOp"> {
  let summary = "Pads an image once, so that a CPU can read its windows in place";
  let description = [{
    Runs before `tw-decompose`, for a CPU. The padding of a `tw.conv` becomes a
    view of its own, which is stored. If the image is transposed first, the same
    copy does both. Depthwise convolutions, which test their edges instead, and
    those of types that are widened while they are packed stay as they are.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def FoldScalesPass : Pass<"tw-fold-scales", "::mlir::func::FuncOp"> {
  let summary = "Moves a constant scale of each channel into the weights";
  let description = [{
    Runs before `tw-decompose`. Where a `tw.conv` or `tw.matmul` with constant
    weights is followed by constant factors and offsets of its last axis, as in
    a batch normalisation, leaves scaled weights and one offset. This changes
    the rounding, and a scaled weight can overflow, so the pipeline runs it only
    under fast math. 16-bit weights are left alone, as they would be rounded
    again.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def PackConstantsPass : Pass<"tw-pack-constants", "::mlir::func::FuncOp"> {
  let summary = "Lays constant weights out as the micro-kernel reads them";
  let description = [{
    Runs right before `tw-hoist-constants`. A constant right operand of
    `tw.matmul`, or filter of `tw.conv`, is transposed into panels of columns,
    marked `tw.prepared` there, and transposed back. The way back then fuses
    into the contraction, where it costs nothing. Terms that a dot instruction
    multiplies at once lie together. Bytes, and the filter of a large image, are
    packed in each call if they are not constant. A large matrix is first padded
    to whole panels, and its product sliced. Does nothing for a GPU.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"native\"",
           "`native` or the name of an LLVM CPU">,
  ];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def HoistConstantsPass : Pass<"tw-hoist-constants", "::mlir::ModuleOp"> {
  let summary = "Splits off what depends only on constant arguments";
  let description = [{
    Runs before `tw-decompose`. The private kernel `@tw.prepare` takes the
    `tw.constant` arguments, and its results replace them as the last arguments
    of the public kernel.

    An op that would only enlarge a tensor, such as a broadcast, stays behind,
    and so does 16-bit arithmetic that storing would round. An op marked
    `tw.prepared` is always moved, and its users never.
  }];
  let options = [
    Option<"fold", "fold", "bool", "true",
           "If false, move only the ops marked `tw.prepared`">,
  ];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def AlignFactorsPass : Pass<"tw-align-factors", "::mlir::func::FuncOp"> {
  let summary = "Copies 16-bit matrices to rows that a GPU can fetch in runs";
  let description = [{
    Runs before `tw-hoist-constants`, for a GPU. An operand of `tw.matmul` whose
    rows are no multiple of 16 bytes is padded to such rows and sliced back, if
    the product uses each of its elements often enough to pay for the copy.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def DecomposePass : Pass<"tw-decompose", "::mlir::func::FuncOp"> {
  let summary = "Rewrites composite ops into the few that the emitters know";
  let description = [{
    Leaves only pointwise, indexing and combining ops. The rewrites are the
    numerically stable ones: a softmax subtracts the maximum, and a variance is
    taken of centred values.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def WidenPass : Pass<"tw-widen", "::mlir::func::FuncOp"> {
  let summary = "Moves `f16` and `bf16` arithmetic to `f32`";
  let description = [{
    Needs decomposed ops. Afterwards 16-bit floats are only cast and rearranged,
    and each rounding is a `tw.cast`, so the results do not depend on which
    values later go through memory.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def SortScattersPass : Pass<"tw-sort-scatters", "::mlir::func::FuncOp"> {
  let summary = "Makes a scatter parallel by sorting its updates";
  let description = [{
    Runs after `tw-widen`, for a GPU. Rewrites each scatter whose result depends
    on the order of its updates, or for which there is no atomic instruction.
    A stable sort of the indices, made of scans and integer scatters, lists the
    updates of each row, and `tw.reduce_segments` combines them. Long lists are
    combined in pieces first, so that a crowded row is parallel too.
  }];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def FusePass : Pass<"tw-fuse", "::mlir::func::FuncOp"> {
  let summary = "Groups ops into fusions that each run as one loop nest";
  let description = [{
    Needs decomposed, widened ops. Leaves nothing but `tw.fusion`s in the
    kernel, with each result produced by one of them. An in-place update that
    would overwrite values still to be read, or that the status depends on, gets
    a copy of its own.

    A `tw.repeat` stays, with fusions in its body, and carries all that it
    reads. Each step updates the carried tensors in place, by the same rules.
  }];
  let options = [
    Option<"explain", "explain", "bool", "false",
           "Emit a remark for each value that goes through memory">,
    Option<"acrossNodes", "across-nodes", "bool", "true",
           "If false, fuse only the ops that have one location">,
    Option<"attention", "attention", "bool", "true",
           "Keep the scores of attention out of memory, by computing them again "
           "for each group of their reductions">,
    Option<"forGPU", "for-gpu", "bool", "false",
           "Fuse only the attention that a GPU's tensor cores can run">,
  ];
  let dependentDialects = ["::tileweld::TWDialect"];
}

def PrintLoopsPass : Pass<"tw-print-loops", "::mlir::func::FuncOp"> {
  let summary = "Shows the loop nest of each fusion in remarks";
  let description = [{
    Gives the shape and the loops, which of them each input and op has, the
    values that a later pass over a row reuses, and a contraction's roles.
    Changes nothing, and fails on a fusion that is no single loop nest.
  }];
}

def SchedulePass : Pass<"tw-schedule", "::mlir::func::FuncOp"> {
  let summary = "Gives the analytic default to each fusion with no schedule";
  let options = [
    Option<"target", "target", "std::string", "\"native\"",
           "`native` or the name of an LLVM CPU">,
    Option<"threads", "threads", "unsigned", "0",
           "The threads to schedule for; 0 is this host's count">,
  ];
}

def TilePass : Pass<"tw-tile", "::mlir::func::FuncOp"> {
  let summary = "Splits each fusion into the tasks that its schedule names";
  let description = [{
    Needs a `#tw.schedule` on every fusion, never picks a size itself, and fails
    on a schedule that does not fit. Leaves an `scf.forall` of `tw.tile`s for
    each fusion, with a `tw.barrier` between those that depend on each other.
    Fusions that can pass an image on line by line share one `scf.forall`.

    The kernel then takes flat buffers (inputs, outputs, workspace) followed by
    its symbolic extents, and `tw.workspace_bytes` gives the workspace's size.
    A `tw.seed` is read from the start of the workspace. A `tw.status` lies in
    the workspace too, and a `tw.stop` tests it before any input is updated.
    A `tw.repeat` becomes an `scf.while` around the stages of its body.
  }];
  let options = [
    Option<"chainFor", "chain-for", "std::string", [{""}],
           "The CPU in whose cache fusions may pass images on line by line">,
    Option<"threads", "threads", "unsigned", "0",
           "The threads that share such a chain; 0 is this host's count">,
    Option<"explain", "explain", "bool", "false",
           "Emit a remark for each value that stays in the cache">,
    Option<"reuseWorkspace", "reuse-workspace", "bool", "true",
           "Let temporaries that are never live together share memory">,
  ];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
  ];
}

#endif // TILEWELD_TRANSFORMS_PASSES_TD
