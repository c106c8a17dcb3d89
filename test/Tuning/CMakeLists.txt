add_tileweld_unittest(tuning-tests USES TileweldTuning)
