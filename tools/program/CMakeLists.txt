find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

# Apart from the rest, so that a library can use it without CLI11 or spdlog.
add_library(darpc_printable STATIC printable.cc)
target_include_directories(darpc_printable PUBLIC ${PROJECT_SOURCE_DIR})

add_library(darpc_program STATIC cores.cc log.cc program.cc serve.cc)
target_link_libraries(darpc_program
  PUBLIC darpc::darpc darpc_printable absl::strings CLI11::CLI11
  PRIVATE spdlog::spdlog)
darpc_compile_by_directory(darpc_program)
