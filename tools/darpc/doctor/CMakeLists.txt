add_library(darpc_doctor STATIC
  devices.cc doctor.cc host.cc interfaces.cc judge_address.cc judge_devices.cc judge_host.cc
  probe.cc report.cc sysfs.cc words.cc)
target_link_libraries(darpc_doctor
  PUBLIC darpc::darpc darpc_printable
  PRIVATE absl::str_format absl::strings PkgConfig::darpc_rdma)
darpc_compile_by_directory(darpc_doctor)
