cmake_minimum_required(VERSION 3.25)
project(migration LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)

# This part stands for a build that uses gRPC already.
find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
find_program(grpc_plugin grpc_cpp_plugin REQUIRED)

add_custom_command(
  OUTPUT greeter.pb.cc greeter.pb.h greeter.grpc.pb.cc greeter.grpc.pb.h
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${grpc_plugin} greeter.proto
  DEPENDS greeter.proto
  VERBATIM)
add_library(greeter_grpc STATIC greeter.pb.cc greeter.grpc.pb.cc)
target_include_directories(greeter_grpc PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(greeter_grpc PUBLIC PkgConfig::grpc protobuf::libprotobuf)

add_executable(grpc-server grpc_server.cc)
target_link_libraries(grpc-server PRIVATE greeter_grpc grpc++_reflection)
add_executable(grpc-client grpc_client.cc)
target_link_libraries(grpc-client PRIVATE greeter_grpc)

# This part adds darpc's stubs over the same messages.
find_package(darpc REQUIRED)
darpc_add_proto(greeter_darpc greeter.proto MESSAGES greeter_grpc)

add_executable(darpc-server darpc_server.cc)
target_link_libraries(darpc-server PRIVATE greeter_darpc)
add_executable(darpc-client darpc_client.cc)
target_link_libraries(darpc-client PRIVATE greeter_darpc)
