add_tileweld_unittest(target-tests USES TileweldTarget)
