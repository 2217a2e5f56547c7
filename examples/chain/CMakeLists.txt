cmake_minimum_required(VERSION 3.25)
project(chain LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

darpc_add_proto(chain_proto chain.proto)

add_executable(chain-server server.cc)
target_link_libraries(chain-server PRIVATE chain_proto)

add_executable(chain-client client.cc)
target_link_libraries(chain-client PRIVATE chain_proto)
