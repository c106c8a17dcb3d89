# Built only by the `fuzz` preset. The code under test is compiled again here,
# with coverage and sanitizers; the rest of the dialect is linked as it is.
if(NOT TILEWELD_FUZZ)
  # This only gives clang-tidy a compile command.
  add_library(TileweldImportFuzzer OBJECT EXCLUDE_FROM_ALL ImportFuzzer.cpp)
  tileweld_use_mlir(TileweldImportFuzzer)
  return()
endif()

set(lib ${PROJECT_SOURCE_DIR}/lib)
file(GLOB_RECURSE importer CONFIGURE_DEPENDS ${lib}/Import/*.cpp)
add_executable(tileweld-import-fuzzer ImportFuzzer.cpp ${importer}
  ${lib}/Dialect/TW/Shape.cpp ${lib}/Dialect/TW/ShapeInference.cpp
  ${lib}/Dialect/TW/TensorExpr.cpp ${lib}/Transforms/Decompose.cpp)
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr,function
  -fno-sanitize-recover=all)
target_compile_options(tileweld-import-fuzzer PRIVATE -O1 -gline-tables-only ${sanitize})
target_link_options(tileweld-import-fuzzer PRIVATE ${sanitize})
target_link_libraries(tileweld-import-fuzzer PRIVATE
  TileweldDialect MLIR LLVM nlohmann_json::nlohmann_json)
target_precompile_headers(tileweld-import-fuzzer PRIVATE
  <mlir/Dialect/Func/IR/FuncOps.h> <tileweld/Dialect/TW/TWOps.h>)
add_dependencies(tileweld-import-fuzzer TileweldTableGen)
