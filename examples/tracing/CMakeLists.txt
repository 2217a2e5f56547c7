cmake_minimum_required(VERSION 3.25)
project(tracing LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

darpc_add_proto(tracing_proto relay.proto)

add_executable(tracing-server server.cc)
target_link_libraries(tracing-server PRIVATE tracing_proto)

add_executable(tracing-client client.cc)
target_link_libraries(tracing-client PRIVATE tracing_proto)
