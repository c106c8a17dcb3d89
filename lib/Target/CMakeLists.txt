add_tileweld_library(TileweldTarget USES TileweldRuntime lldELF lldCommon)

include(EmbedObject)
tileweld_embed_object(TileweldTarget GPU/Embedded/Launcher.c)
tileweld_embed_object(TileweldTarget GPU/Embedded/Emulator.c)
set_property(SOURCE GPU/GPULibrary.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
