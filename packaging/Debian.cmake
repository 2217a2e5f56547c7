# One .deb with the programs, the library and the plugin: cpack --config build/CPackConfig.cmake

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The darpc project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
A C++20 RPC framework over RDMA, shared memory and TCP: its library, protoc plugin
and command, and an example store with a NameNode and datanodes.")

# dpkg-shlibdeps adds what the programs link. libibverbs loads its providers at run time, and the
# rest is what find_package(darpc) looks for.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS ibverbs-providers libabsl-dev libibverbs-dev
       libnghttp2-dev libprotobuf-dev librdmacm-dev libssl-dev libxxhash-dev pkg-config
       protobuf-compiler zlib1g-dev)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS rdma-core)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, prometheus-cpp-dev")

include(CPack)
