# The tool links once every pass of the pipeline has a definition.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/*.cpp)
foreach(pass Decompose Fuse Schedule Tile Distribute EmitTiles ExpandMath)
  execute_process(COMMAND grep -q "impl::${pass}PassBase" ${sources} RESULT_VARIABLE missing)
  if(missing)
    return()
  endif()
endforeach()

add_tileweld_tool(tileweld-compile USES TileweldDriver)
tileweld_link_statically(tileweld-compile)
