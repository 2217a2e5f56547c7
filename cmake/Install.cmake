# Installs the library, its headers and the plugin as the package that find_package(darpc) finds.
# Each program installs itself.

include(CMakePackageConfigHelpers)

set(darpc_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/darpc)

install(TARGETS darpc darpc_testing protoc-gen-darpc EXPORT darpc-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/darpc TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/src/generated/darpc ${PROJECT_SOURCE_DIR}/proto/darpc
        TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.proto)
install(EXPORT darpc-targets NAMESPACE darpc:: DESTINATION ${darpc_package_dir})

# Before 1.0, a minor release may break the API.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/darpc-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES
  ${CMAKE_CURRENT_LIST_DIR}/darpc-config.cmake
  ${CMAKE_CURRENT_LIST_DIR}/DarpcAddProto.cmake
  ${CMAKE_CURRENT_LIST_DIR}/DarpcRunProtoc.cmake
  ${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake
  ${PROJECT_BINARY_DIR}/darpc-config-version.cmake
  DESTINATION ${darpc_package_dir})
