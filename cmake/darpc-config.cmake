# What find_package(darpc) reads. It defines darpc::darpc, darpc::testing,
# darpc::protoc-gen-darpc and darpc_add_proto. It also defines darpc::prometheus if darpc was built
# with prometheus-cpp and that is installed here; COMPONENTS prometheus insists on it. The same
# goes for darpc::namenode, which needs a build with darpc's programs, and xxHash.

include("${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/darpc-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/DarpcAddProto.cmake")

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/darpc-prometheus-targets.cmake")
  find_package(prometheus-cpp CONFIG QUIET)
  if(prometheus-cpp_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/darpc-prometheus-targets.cmake")
    set(darpc_prometheus_FOUND TRUE)
  endif()
endif()

if(darpc_FIND_REQUIRED_prometheus AND NOT darpc_prometheus_FOUND)
  set(darpc_FOUND FALSE)
  set(darpc_NOT_FOUND_MESSAGE
      "darpc::prometheus needs prometheus-cpp, both here and when darpc is built")
endif()

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/darpc-namenode-targets.cmake")
  pkg_check_modules(darpc_xxhash QUIET IMPORTED_TARGET libxxhash)
  if(darpc_xxhash_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/darpc-namenode-targets.cmake")
    set(darpc_namenode_FOUND TRUE)
  endif()
endif()

if(darpc_FIND_REQUIRED_namenode AND NOT darpc_namenode_FOUND)
  set(darpc_FOUND FALSE)
  set(darpc_NOT_FOUND_MESSAGE
      "darpc::namenode needs xxHash (libxxhash-dev), and a darpc that was built with its programs")
endif()
