# A user's project. install_test.sh copies it, and adds the .proto files.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
add_compile_options(-Wall -Wextra -Werror)
add_executable(app app.cc)

find_package(darpc REQUIRED)
darpc_add_proto(greeter_proto greeter.proto)      # messages and stubs; brings darpc::darpc along
target_link_libraries(app PRIVATE greeter_proto)

# One file in a subdirectory imports one from outside the project. Both go into a shared library.
darpc_add_proto(outside_proto "../other protos/outside.proto")
darpc_add_proto(inside_proto "sub dir/inside.proto" DEPENDS outside_proto)
file(CONFIGURE OUTPUT shared.cc CONTENT [[
#include "sub dir/inside.darpc.h"
bool Call(const darpc::Channel& channel) { return InsideRpc::Stub(channel).Get({}).Get().ok(); }
]])
add_library(shared SHARED "${CMAKE_CURRENT_BINARY_DIR}/shared.cc")
target_link_libraries(shared PRIVATE inside_proto)
