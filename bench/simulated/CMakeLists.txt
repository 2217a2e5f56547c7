add_executable(darpc-bench-simulated EXCLUDE_FROM_ALL counting.cc main.cc)
target_link_libraries(darpc-bench-simulated PRIVATE darpc_bench_loads darpc_simnic)

include(lone_call.cmake)
