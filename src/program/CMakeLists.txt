find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)

# These are separate targets, so that a library can use them without CLI11 or spdlog.
add_library(darpc_printable STATIC printable.cc)
target_include_directories(darpc_printable PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(darpc_printable PUBLIC darpc::darpc)
add_library(darpc_address_scope STATIC address_scope.cc)
target_include_directories(darpc_address_scope PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(darpc_address_scope PRIVATE absl::strings)
add_library(darpc_units STATIC units.cc)
target_link_libraries(darpc_units PUBLIC darpc_printable PRIVATE absl::int128 absl::str_format)
add_library(darpc_json STATIC json.cc)
target_include_directories(darpc_json PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(darpc_json PUBLIC nlohmann_json::nlohmann_json PRIVATE absl::strings)

add_library(darpc_program STATIC
  config_file.cc cpu_list.cc key_file.cc log.cc metrics.cc nearest.cc options.cc program.cc
  protobuf_log.cc redacted_excerpt.cc serve.cc settings.cc standard_streams.cc storage_options.cc
  text_file.cc)
target_link_libraries(darpc_program
  PUBLIC darpc::darpc darpc_address_scope darpc_json darpc_printable darpc_units absl::strings
         absl::time CLI11::CLI11
  PRIVATE absl::cleanup spdlog::spdlog)
darpc_compile_by_directory(darpc_program)
target_compile_options(darpc_program PRIVATE ${darpc_cli11_options})

if(TARGET absl::log_initialize)
  target_link_libraries(darpc_program PRIVATE
    absl::log_globals absl::log_initialize absl::log_sink absl::log_sink_registry)
endif()

if(TARGET darpc::prometheus)
  target_link_libraries(darpc_program PRIVATE darpc::prometheus)
  target_compile_definitions(darpc_program PRIVATE DARPC_HAS_PROMETHEUS)
endif()
