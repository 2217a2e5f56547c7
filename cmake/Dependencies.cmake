# What the library needs. Read by darpc's own build and by the installed package.

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(Protobuf REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
pkg_check_modules(darpc_rdma REQUIRED IMPORTED_TARGET libibverbs librdmacm)
