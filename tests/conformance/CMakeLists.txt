# What every transport must do alike. It is linked with the real rdma-core and with the simulated NIC.
darpc_add_test_objects(darpc_conformance_tests
  calls_test.cc
  cancellation_test.cc
  completion_stream_test.cc
  connecting_test.cc
  coroutines_test.cc
  failover_test.cc
  futures_test.cc
  handler_forms_test.cc
  hooks_test.cc
  metadata_test.cc
  polling_test.cc
  queueing_test.cc
  sharding_test.cc
  shutdown_test.cc)
