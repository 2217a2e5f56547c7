if(NOT TARGET protobuf::libprotoc)
  message(FATAL_ERROR "cannot build protoc-gen-darpc: libprotoc is missing; install libprotoc-dev")
endif()

add_executable(protoc-gen-darpc descriptors.cc header.cc main.cc names.cc)
add_executable(darpc::protoc-gen-darpc ALIAS protoc-gen-darpc)
target_include_directories(protoc-gen-darpc PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(protoc-gen-darpc PRIVATE DARPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(protoc-gen-darpc PRIVATE
  protobuf::libprotoc protobuf::libprotobuf absl::strings)
