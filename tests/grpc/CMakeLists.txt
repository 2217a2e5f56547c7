darpc_add_test_objects(darpc_grpc_tests
  faulty_client_test.cc faulty_server_test.cc features_test.cc tls_test.cc)
target_link_libraries(darpc_grpc_tests PUBLIC PkgConfig::darpc_nghttp2 ZLIB::ZLIB)

# Debian's grpc-proto has the .proto files of gRPC's interoperability cases.
set(grpc_protos /usr/share/grpc-proto)
if(NOT EXISTS ${grpc_protos}/grpc/testing/test.proto)
  message(STATUS "Without grpc-proto, the tests against gRPC's own programs are left out")
  return()
endif()
darpc_add_proto(darpc_grpc_testing_proto
  ${grpc_protos}/grpc/testing/empty.proto
  ${grpc_protos}/grpc/testing/messages.proto
  ${grpc_protos}/grpc/testing/test.proto
  IMPORT_DIRS ${grpc_protos})

add_executable(darpc_interop_server interop_server.cc)
target_link_libraries(darpc_interop_server PRIVATE darpc_grpc_testing_proto darpc_program)
add_executable(darpc_interop_client interop_client.cc)
target_link_libraries(darpc_interop_client PRIVATE etcd_proto darpc_grpc_testing_proto GTest::gtest)

foreach(case grpc_client_calls_darpc darpc_calls_grpc_server darpc_calls_etcd grpcurl_calls_darpc
             store_works_under_tls python_example_lists_a_directory discovery_example_follows_etcd)
  add_test(NAME Grpc.${case}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interop_test.sh $<TARGET_FILE_DIR:darpc_interop_server> ${case})
  set_tests_properties(Grpc.${case} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
