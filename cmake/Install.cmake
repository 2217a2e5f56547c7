# What `cmake --install` and CPack deliver. No installed file names its prefix, so it can be moved.

include(CMakePackageConfigHelpers)

set(darpc_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/darpc)
set(darpc_libraries darpc darpc_testing)
set(darpc_programs "")
if(DARPC_BUILD_PROGRAMS)
  set(darpc_programs darpc_command darpc-bench darpc-fs datanode-rpc namenode-rpc)
endif()

set_target_properties(${darpc_libraries} ${darpc_programs} protoc-gen-darpc PROPERTIES
  INSTALL_RPATH_USE_LINK_PATH ON)
if(BUILD_SHARED_LIBS)
  file(RELATIVE_PATH darpc_lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET ${darpc_libraries} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  set_property(TARGET ${darpc_programs} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${darpc_lib_from_bin}")
endif()

install(TARGETS ${darpc_libraries} protoc-gen-darpc EXPORT darpc-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/darpc TYPE INCLUDE PATTERN prometheus.h EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/src/generated/darpc ${PROJECT_SOURCE_DIR}/proto/darpc
        TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.proto)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
              ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md TYPE DOC)

# For find_package.
install(EXPORT darpc-targets NAMESPACE darpc:: DESTINATION ${darpc_package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/darpc-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES
  ${CMAKE_CURRENT_LIST_DIR}/darpc-config.cmake
  ${CMAKE_CURRENT_LIST_DIR}/DarpcAddProto.cmake
  ${CMAKE_CURRENT_LIST_DIR}/DarpcRunProtoc.cmake
  ${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake
  ${PROJECT_BINARY_DIR}/darpc-config-version.cmake
  DESTINATION ${darpc_package_dir})

# An export of its own, so that the package also works where prometheus-cpp is missing.
if(TARGET darpc_prometheus)
  install(TARGETS darpc_prometheus EXPORT darpc-prometheus-targets
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES ${PROJECT_SOURCE_DIR}/include/darpc/prometheus.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/darpc)
  install(EXPORT darpc-prometheus-targets NAMESPACE darpc:: DESTINATION ${darpc_package_dir})
endif()

# The store's client, with the parts that it links, is an export of its own because it needs xxHash.
if(TARGET namenode_client)
  set_target_properties(namenode_client PROPERTIES EXPORT_NAME namenode OUTPUT_NAME darpc_namenode)
  set_target_properties(namenode_common namenode_proto PROPERTIES PREFIX libdarpc_)
  set_target_properties(darpc_printable PROPERTIES EXPORT_NAME namenode_printable)
  set(darpc_namenode_libraries namenode_client namenode_common namenode_proto darpc_printable)
  set_target_properties(${darpc_namenode_libraries} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  install(TARGETS ${darpc_namenode_libraries} EXPORT darpc-namenode-targets)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/services/namenode/include/darpc
                    ${PROJECT_SOURCE_DIR}/services/namenode/proto/darpc
                    ${PROJECT_BINARY_DIR}/services/namenode/namenode_proto.generated/darpc
          TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.proto)
  install(EXPORT darpc-namenode-targets NAMESPACE darpc:: DESTINATION ${darpc_package_dir})
endif()

# For pkg-config. A static library's users link what it needs, too.
foreach(part BIN INCLUDE)
  file(RELATIVE_PATH darpc_pc_${part} ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_${part}DIR})
endforeach()
set(darpc_pc_public "protobuf absl_any_invocable absl_status absl_statusor absl_time")
set(darpc_pc_private
    "absl_cord absl_flat_hash_map absl_str_format absl_strings libssl libcrypto libibverbs libnghttp2 librdmacm zlib")
if(NOT BUILD_SHARED_LIBS)
  string(APPEND darpc_pc_public " ${darpc_pc_private}")
  set(darpc_pc_private "")
endif()
foreach(name darpc darpc-testing)
  configure_file(${PROJECT_SOURCE_DIR}/packaging/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(DARPC_BUILD_PROGRAMS)
  install(TARGETS ${darpc_programs})
  install(FILES ${PROJECT_SOURCE_DIR}/packaging/datanode-rpc.service
                ${PROJECT_SOURCE_DIR}/packaging/namenode-rpc.service
          DESTINATION lib/systemd/system)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(${PROJECT_SOURCE_DIR}/packaging/Debian.cmake)
endif()
