add_subdirectory(doctor)

# The commands are separate from main.cc, so that only main.cc compiles CLI11.
add_library(darpc_commands STATIC
  answer_details.cc attachments.cc
  browse.cc call.cc grpc_stub.cc health.cc input.cc interruption.cc json_check.cc json_codec.cc
  json_reader.cc load.cc load_report.cc output.cc reflection.cc requests.cc schema.cc session.cc
  stats.cc stats_difference.cc stats_tables.cc suggestion.cc workload.cc)
target_link_libraries(darpc_commands PUBLIC darpc_program PRIVATE absl::cord absl::str_format)
darpc_compile_by_directory(darpc_commands)

add_executable(darpc_command main.cc)
target_compile_options(darpc_command PRIVATE ${darpc_cli11_options})
set_target_properties(darpc_command PROPERTIES OUTPUT_NAME darpc)
target_link_libraries(darpc_command PRIVATE darpc_commands darpc_doctor)
