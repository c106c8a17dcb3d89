add_tileweld_tool(tileweld-translate USES TileweldDriver)
