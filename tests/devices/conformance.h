// The conformance suite that every Device must pass. A backend's test links this library and adds:
//
//   INSTANTIATE_TEST_SUITE_P(Mine, DeviceConformance, testing::Values(NewMyDevice));
#ifndef MEMFIT_TESTS_DEVICES_CONFORMANCE_H_
#define MEMFIT_TESTS_DEVICES_CONFORMANCE_H_

#include <functional>
#include <memory>

#include "gtest/gtest.h"
#include "memfit/runtime/device.h"

namespace memfit {

// Returns null if the machine has no such device. The tests are then skipped.
using DeviceFactory = std::function<std::shared_ptr<Device>()>;

class DeviceConformance : public testing::TestWithParam<DeviceFactory> {
 protected:
  void SetUp() override;

  std::shared_ptr<Device> device_;
};

}  // namespace memfit

#endif  // MEMFIT_TESTS_DEVICES_CONFORMANCE_H_
