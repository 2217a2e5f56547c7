# A user's project, which installed_test.sh builds against an installed darpc.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(darpc REQUIRED COMPONENTS prometheus)
add_executable(app app.cc)
target_link_libraries(app PRIVATE darpc::prometheus)
