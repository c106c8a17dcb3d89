add_tileweld_unittest(runtime-tests NO_MLIR USES TileweldRuntime)
