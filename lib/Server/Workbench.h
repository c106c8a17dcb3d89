// The side of a worker process: one task, from its text to its outcome.

#ifndef TILEWELD_LIB_SERVER_WORKBENCH_H
#define TILEWELD_LIB_SERVER_WORKBENCH_H

#include "Task.h"

#include "tileweld/Driver/Compile.h"

namespace tileweld::server {

/// A context whose diagnostics are kept as messages.
class Workbench {
public:
  explicit Workbench(const Task &task);
  Workbench(const Workbench &) = delete;
  Workbench &operator=(const Workbench &) = delete;

  /// Null on failure.
  mlir::OwningOpRef<mlir::ModuleOp> import(llvm::StringRef kernel);
  CompileOptions getCompileOptions() const;
  /// Logs an error, if there is one.
  mlir::LogicalResult check(llvm::Error error);

  const Task &task;
  Outcome outcome;

private:
  std::unique_ptr<mlir::MLIRContext> context;
};

mlir::LogicalResult checkSupport(Workbench &bench);
mlir::LogicalResult selectFormat(Workbench &bench);
mlir::LogicalResult findPattern(Workbench &bench);
mlir::LogicalResult compileTask(Workbench &bench);
/// Fails if the database gets no winner for the kernel.
llvm::Error tuneTask(Workbench &bench);

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_WORKBENCH_H
