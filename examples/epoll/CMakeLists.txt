cmake_minimum_required(VERSION 3.25)
project(epoll LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

if(NOT TARGET greeter_proto)
  darpc_add_proto(greeter_proto ../hello/greeter.proto)
endif()

add_executable(epoll-client client.cc)
target_link_libraries(epoll-client PRIVATE greeter_proto)
