cmake_minimum_required(VERSION 3.25)
project(discovery LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

if(NOT TARGET greeter_proto)
  darpc_add_proto(greeter_proto ../hello/greeter.proto)
endif()
darpc_add_proto(etcd_proto etcd.proto)

add_executable(discovery-server server.cc)
target_link_libraries(discovery-server PRIVATE etcd_proto greeter_proto)

add_executable(discovery-client client.cc)
target_link_libraries(discovery-client PRIVATE etcd_proto greeter_proto)
