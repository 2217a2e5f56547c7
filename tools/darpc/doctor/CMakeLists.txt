add_library(darpc_doctor STATIC
  check_devices.cc check_host.cc check_server.cc devices.cc doctor.cc format.cc host.cc
  interfaces.cc probe.cc report.cc sysfs.cc)
target_link_libraries(darpc_doctor
  PUBLIC darpc::darpc darpc_printable
  PRIVATE absl::str_format absl::strings darpc_address_scope darpc_units PkgConfig::darpc_rdma)
darpc_compile_by_directory(darpc_doctor)
