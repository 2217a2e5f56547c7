cmake_minimum_required(VERSION 3.25)
project(cache LANGUAGES CXX)

if(NOT TARGET darpc::darpc) # It exists already when darpc's own build includes this directory.
  find_package(darpc REQUIRED)
endif()
find_package(GTest REQUIRED)

darpc_add_proto(cache_proto cache.proto)

add_executable(cache-server server.cc)
target_link_libraries(cache-server PRIVATE cache_proto)

add_executable(cache-client client.cc)
target_link_libraries(cache-client PRIVATE cache_proto)

add_executable(cache-test cache_test.cc)
target_link_libraries(cache-test PRIVATE cache_proto darpc::testing GTest::gtest_main)
