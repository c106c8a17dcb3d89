add_tileweld_tool(tileweld-opt USES TileweldConversion TileweldTransforms)

# Registers only the passes that have a definition.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/lib/Transforms/*.cpp ${PROJECT_SOURCE_DIR}/lib/Conversion/*.cpp)
set(calls "")
foreach(source IN LISTS sources)
  file(READ ${source} text)
  if(text MATCHES "impl::([A-Za-z]+Pass)Base")
    string(APPEND calls "tileweld::register${CMAKE_MATCH_1}();\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/RegisterPasses.inc CONTENT "${calls}")
