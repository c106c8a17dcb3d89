# Finds MLIR, LLVM, lld and nlohmann_json.

if(NOT MLIR_DIR)
  find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
  execute_process(COMMAND ${LLVM_CONFIG} --prefix
    OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(MLIR_DIR ${llvm_prefix}/lib/cmake/mlir)
endif()
find_package(MLIR REQUIRED CONFIG)
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
find_package(nlohmann_json 3.11 REQUIRED)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

# Directory-wide, because mlir_tablegen reads its include path from here.
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
