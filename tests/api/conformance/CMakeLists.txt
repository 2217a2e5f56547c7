# What every transport must do alike. It is linked with the real rdma-core and with the simulated NIC.
darpc_add_test_objects(darpc_conformance_tests
  attachments_test.cc
  builtins_test.cc
  calls_test.cc
  cancellation_test.cc
  completion_stream_test.cc
  connecting_test.cc
  coroutines_test.cc
  crowds_test.cc
  failover_test.cc
  fleet_test.cc
  futures_test.cc
  handler_forms_test.cc
  hooks_test.cc
  interceptors_test.cc
  interop_test.cc
  keys_test.cc
  large_messages_test.cc
  metadata_test.cc
  polling_test.cc
  queueing_test.cc
  regions_test.cc
  sharding_test.cc
  shutdown_test.cc
  slow_handlers_test.cc
  streams_test.cc)

# Debian's grpc-proto package.
find_path(DARPC_GRPC_PROTO_DIR grpc/testing/test.proto PATHS /usr/share/grpc-proto REQUIRED)
set(interop ${DARPC_GRPC_PROTO_DIR}/grpc/testing)
darpc_add_proto(darpc_interop_proto ${interop}/empty.proto ${interop}/messages.proto
                ${interop}/test.proto IMPORT_DIRS ${DARPC_GRPC_PROTO_DIR})
target_link_libraries(darpc_conformance_tests PUBLIC darpc_interop_proto)
