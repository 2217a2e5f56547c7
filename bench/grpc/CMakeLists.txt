# A project of its own, which bench/compare builds, so that darpc's build never needs gRPC.
cmake_minimum_required(VERSION 3.25)
project(darpc_grpc_peer LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(absl REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
find_program(grpc_plugin grpc_cpp_plugin REQUIRED)

cmake_path(SET bench NORMALIZE ${PROJECT_SOURCE_DIR}/..)
add_custom_command(
  OUTPUT echo.pb.cc echo.pb.h echo.grpc.pb.cc echo.grpc.pb.h
  COMMAND protobuf::protoc -I${bench} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${grpc_plugin} ${bench}/echo.proto
  DEPENDS ${bench}/echo.proto
  VERBATIM)

add_executable(grpc-echo
  client.cc main.cc server.cc work_clients.cc ../report.cc ../slow_calls.cc
  ../../src/program/json.cc echo.pb.cc echo.grpc.pb.cc)
set_target_properties(grpc-echo PROPERTIES UNITY_BUILD ON)
target_include_directories(grpc-echo PRIVATE ${bench}/.. ${PROJECT_BINARY_DIR})
target_link_libraries(grpc-echo PRIVATE
  PkgConfig::grpc protobuf::libprotobuf absl::status absl::str_format absl::strings
  nlohmann_json::nlohmann_json)
