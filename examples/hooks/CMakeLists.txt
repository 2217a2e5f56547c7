cmake_minimum_required(VERSION 3.25)
project(hooks LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

if(NOT TARGET greeter_proto)
  darpc_add_proto(greeter_proto ../hello/greeter.proto)
endif()

add_executable(hooks-server server.cc)
target_link_libraries(hooks-server PRIVATE greeter_proto)

add_executable(hooks-client client.cc)
target_link_libraries(hooks-client PRIVATE greeter_proto)
