#include "tileweld/Runtime/Capability.h"

#include "Driver.h"

namespace tileweld {

/// `CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR`
constexpr unsigned kMajorCapability = 75;

Result<int> getMajorCapability() {
  Result<Driver> driver = Driver::load();
  if (!driver)
    return driver.fault();
  int device = 0;
  int major = 0;
  TW_CUDA_TRY(*driver, cuDeviceGet, &device, 0);
  TW_CUDA_TRY(*driver, cuDeviceGetAttribute, &major, kMajorCapability, device);
  return major;
}

} // namespace tileweld
