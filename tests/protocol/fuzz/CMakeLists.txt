set(fuzzers frames grpc handshake shm tcp)
set(common_sources bulk_actions.cc fuzz_target.cc fuzzed_peer.cc)

if(NOT DARPC_FUZZ)
  # Never built. It puts the sources in compile_commands.json, for clang-tidy.
  list(TRANSFORM fuzzers APPEND _fuzzer.cc OUTPUT_VARIABLE fuzzer_sources)
  add_library(darpc_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${common_sources} ${fuzzer_sources})
  target_link_libraries(darpc_fuzz_sources PRIVATE darpc_harness)
  return()
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT DARPC_SANITIZE MATCHES "address")
  message(FATAL_ERROR "DARPC_FUZZ needs Clang and -DDARPC_SANITIZE=address,undefined")
endif()

# The sanitizer's runtime has stand-ins for the coverage hooks, so other programs still link.
target_compile_options(darpc PRIVATE -fsanitize=fuzzer-no-link)

add_library(darpc_fuzz_support STATIC ${common_sources})
target_compile_options(darpc_fuzz_support PUBLIC -fsanitize=fuzzer-no-link)
target_link_libraries(darpc_fuzz_support PUBLIC darpc_harness)

add_custom_target(darpc_fuzzers)
foreach(name IN LISTS fuzzers)
  add_executable(darpc_${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(darpc_${name}_fuzzer PRIVATE darpc_fuzz_support)
  target_link_options(darpc_${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(darpc_fuzzers darpc_${name}_fuzzer)
endforeach()
