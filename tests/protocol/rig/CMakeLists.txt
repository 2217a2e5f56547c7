# What the unit tests and the fuzzers put around an Endpoint. It knows no test framework.
add_library(darpc_rig STATIC callee.cc caller.cc frames.cc port.cc)
target_link_libraries(darpc_rig PUBLIC darpc::darpc absl::strings)
set_target_properties(darpc_rig PROPERTIES
  UNITY_BUILD ON
  UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
