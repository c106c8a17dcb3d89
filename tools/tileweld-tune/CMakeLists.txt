add_tileweld_tool(tileweld-tune USES TileweldDriver)
add_dependencies(tileweld-tune tileweld-compile tileweld-run)
