cmake_minimum_required(VERSION 3.25)
project(bulk LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

darpc_add_proto(blocks_proto blocks.proto)

add_executable(bulk-server server.cc)
target_link_libraries(bulk-server PRIVATE blocks_proto)

add_executable(bulk-client client.cc)
target_link_libraries(bulk-client PRIVATE blocks_proto)
