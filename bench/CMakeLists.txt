darpc_add_proto(darpc_bench_proto echo.proto)

add_executable(darpc-bench bulk.cc child.cc echo_service.cc floor.cc load.cc main.cc report.cc)
target_link_libraries(darpc-bench PRIVATE darpc_bench_proto darpc_program absl::str_format)
darpc_compile_by_directory(darpc-bench)
install(TARGETS darpc-bench)
