# The fakes that the unit tests and the fuzzers put around an Endpoint. They use no test framework.
add_library(darpc_harness STATIC fake_transport.cc frames.cc test_client.cc test_server.cc)
target_link_libraries(darpc_harness PUBLIC darpc::darpc absl::strings)
darpc_compile_by_directory(darpc_harness)
