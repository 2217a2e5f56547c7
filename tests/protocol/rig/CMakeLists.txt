# What the unit tests and the fuzzers put around an Endpoint. It knows no test framework.
add_library(darpc_rig STATIC callee.cc caller.cc frames.cc port.cc)
target_link_libraries(darpc_rig PUBLIC darpc::darpc absl::strings)
darpc_compile_by_directory(darpc_rig)
