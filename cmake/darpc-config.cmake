# What find_package(darpc) reads. It defines darpc::darpc, darpc::testing,
# darpc::protoc-gen-darpc and darpc_add_proto.

include("${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/darpc-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/DarpcAddProto.cmake")
