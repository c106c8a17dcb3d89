// Schedules for ranges of the symbolic extents.

#ifndef TILEWELD_SCHEDULE_SIZECASES_H
#define TILEWELD_SCHEDULE_SIZECASES_H

#include "tileweld/Schedule/ScheduleSpace.h"

#include "mlir/IR/OwningOpRef.h"

namespace tileweld {

/// A copy of the body of `fusion`, with no operands, in which each symbol with
/// a value above 0 is that value.
mlir::OwningOpRef<FusionOp> substituteSymbols(FusionOp fusion,
                                              llvm::ArrayRef<int64_t> values);

/// A fusion as the case with the bounds `upTo` runs it.
struct SizeCase {
  static llvm::Expected<SizeCase> create(FusionOp fusion,
                                         llvm::ArrayRef<int64_t> upTo);

  mlir::OwningOpRef<FusionOp> fusion;
  LoopNest nest;
};

/// The cases of `schedule`, or itself if it is one.
llvm::SmallVector<ScheduleAttr> listBounded(ScheduleAttr schedule);

/// Why `schedule` or one of its cases does not fit `fusion`, if one does not:
/// on `target`, or else on any target of its kind.
llvm::Error verifyWithCases(FusionOp fusion, ScheduleAttr schedule,
                            const TargetDescription *target = nullptr);

/// For each case of `schedule` and then for the schedule itself, an expression
/// that is 1 in the calls that run it, and else 0.
llvm::SmallVector<mlir::AffineExpr> getCaseConditions(ScheduleAttr schedule);

/// `dims`, with 0 for the symbols on which no loop of `nest` depends.
llvm::SmallVector<int64_t> keepLoopSymbols(const LoopNest &nest,
                                           llvm::ArrayRef<int64_t> dims);

/// The cases for `fusion` that suit calls of the sizes `dims` best. Null if
/// there is no symbolic loop.
std::unique_ptr<ScheduleSpace> createCaseSpace(FusionOp fusion,
                                               const TargetDescription &target,
                                               llvm::ArrayRef<int64_t> dims);

/// The default of `space`, which is the fusion's own, with the cases that pay
/// without measuring.
ScheduleAttr getDefaultSchedule(FusionOp fusion, const ScheduleSpace &space,
                                const TargetDescription &target);

/// The sizes that are tuned unless a user gives others, the smallest first. Of
/// several symbols the first counts as a batch.
llvm::SmallVector<llvm::SmallVector<int64_t>>
getSizeLadder(unsigned numSymbols);

/// What the default runs at the sizes `dims`, as a case for them; with no
/// `dims`, all of the default.
ScheduleAttr keepDefault(FusionOp fusion, const TargetDescription &target,
                         llvm::ArrayRef<int64_t> dims);

/// The default's cases that a call at `dims` does not run.
llvm::SmallVector<ScheduleAttr> listOtherCases(FusionOp fusion,
                                               const TargetDescription &target,
                                               llvm::ArrayRef<int64_t> dims);

/// One schedule for all sizes from `tuned`, which may be cases. Of those for
/// the same sizes the first counts, and the default serves where none does.
ScheduleAttr joinSchedules(FusionOp fusion, const TargetDescription &target,
                           llvm::ArrayRef<ScheduleAttr> tuned);

} // namespace tileweld

#endif // TILEWELD_SCHEDULE_SIZECASES_H
