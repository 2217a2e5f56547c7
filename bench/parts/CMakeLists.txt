find_package(benchmark CONFIG QUIET)
if(benchmark_FOUND)
  add_executable(darpc-bench-parts EXCLUDE_FROM_ALL dispatch.cc framing.cc pools.cc tickets.cc timers.cc
    waiting.cc)
  target_link_libraries(darpc-bench-parts PRIVATE
    darpc_bench_loads darpc::testing absl::flat_hash_map benchmark::benchmark_main)
  darpc_compile_by_directory(darpc-bench-parts)
endif()
