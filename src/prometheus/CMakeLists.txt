# darpc::prometheus, if prometheus-cpp is installed.

find_package(prometheus-cpp CONFIG QUIET)
if(NOT TARGET prometheus-cpp::pull)
  message(STATUS "darpc: leaving darpc::prometheus and --metrics out; they need prometheus-cpp")
  return()
endif()

add_library(darpc_prometheus STATIC collector.cc exporter.cc)
add_library(darpc::prometheus ALIAS darpc_prometheus)
set_target_properties(darpc_prometheus PROPERTIES EXPORT_NAME prometheus POSITION_INDEPENDENT_CODE ON)
target_link_libraries(darpc_prometheus
  PUBLIC darpc::darpc prometheus-cpp::core prometheus-cpp::pull
  PRIVATE absl::strings)
darpc_compile_by_directory(darpc_prometheus)
