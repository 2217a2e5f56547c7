cmake_minimum_required(VERSION 3.25)
project(streams LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()

darpc_add_proto(journal_proto journal.proto)

add_executable(streams-server server.cc)
target_link_libraries(streams-server PRIVATE journal_proto)

add_executable(streams-client client.cc)
target_link_libraries(streams-client PRIVATE journal_proto)
