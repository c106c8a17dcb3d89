cmake_minimum_required(VERSION 3.25)
project(Tileweld VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

include(Dependencies)
include(LinkMLIR)
include(AddTileweld)

enable_testing()
add_subdirectory(include/tileweld)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(test)
