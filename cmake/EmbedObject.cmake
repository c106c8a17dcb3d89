# tileweld_embed_object(TARGET NAME.c)
# Compiles code that goes into kernels' libraries, and lets TARGET include the
# object's bytes as "NAME.o.inc". The build's own flags would not do: the object
# may call only what the linker has a stand-in for.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${OBJECT} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(WRITE ${OBJECT}.inc "${bytes}\n")
  return()
endif()

function(tileweld_embed_object target source)
  cmake_path(GET source STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object}.inc
    COMMAND ${CMAKE_C_COMPILER} -std=gnu11 -O2 -Wall -fPIC -fvisibility=hidden
      -fno-stack-protector -U_FORTIFY_SOURCE -I${PROJECT_SOURCE_DIR}/include
      -MD -MF ${object}.d -MT ${object}.inc -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
    COMMAND ${CMAKE_COMMAND} -DOBJECT=${object} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${source} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPFILE ${object}.d
    VERBATIM)
  target_sources(${target} PRIVATE ${object}.inc)
endfunction()
