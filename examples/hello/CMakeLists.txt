cmake_minimum_required(VERSION 3.25)
project(hello LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

darpc_add_proto(greeter_proto greeter.proto)

add_executable(hello-server server.cc)
target_link_libraries(hello-server PRIVATE greeter_proto)

add_executable(hello-client client.cc)
target_link_libraries(hello-client PRIVATE greeter_proto)
