add_tileweld_unittest(driver-tests USES TileweldDriver)
