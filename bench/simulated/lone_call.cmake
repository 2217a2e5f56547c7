# `bench/compare --against` adds this to a commit that lacks it.
add_executable(darpc-bench-lone-call EXCLUDE_FROM_ALL counting.cc lone_call.cc)
target_link_libraries(darpc-bench-lone-call PRIVATE darpc_bench_loads darpc_simnic)
