darpc_add_proto(darpc_bench_proto echo.proto)

add_library(darpc_bench_loads STATIC
  bulk.cc channels.cc child.cc crowds.cc echo_service.cc fleet.cc load.cc loops.cc paced.cc
  report.cc run.cc slow_calls.cc)
target_link_libraries(darpc_bench_loads PUBLIC darpc_bench_proto darpc_program absl::str_format)
darpc_compile_by_directory(darpc_bench_loads)

add_executable(darpc-bench
  floor/floor.cc floor/protobuf_ring.cc floor/rings.cc floor/single_process.cc floor/sockets.cc
  main.cc)
target_link_libraries(darpc-bench PRIVATE darpc_bench_loads)
darpc_compile_by_directory(darpc-bench)

# Not in a normal build: parts/ is built by name, simulated/ is added with the simulated NIC, and
# grpc/ is a project of its own.
add_subdirectory(parts)
