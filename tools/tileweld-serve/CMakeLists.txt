add_tileweld_tool(tileweld-serve USES TileweldServer)
add_dependencies(tileweld-serve tileweld-compile tileweld-run)
