# What the library needs. Read by darpc's own build and by the installed package.

# Only protobuf's own package knows that its newer releases need Abseil, but Debian 12 leaves that
# package out. A project that has looked for protobuf already keeps what it found.
macro(_darpc_find_protobuf)
  if(NOT TARGET protobuf::libprotobuf)
    find_package(Protobuf CONFIG QUIET)
  endif()
  if(NOT TARGET protobuf::libprotobuf)
    find_package(Protobuf MODULE REQUIRED)
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
_darpc_find_protobuf()
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(darpc_rdma REQUIRED IMPORTED_TARGET libibverbs librdmacm)
pkg_check_modules(darpc_nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
