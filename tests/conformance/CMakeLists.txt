# What every transport must do alike. It is linked with the real rdma-core and with the simulated NIC.
darpc_add_test_objects(darpc_conformance_tests
  calls_test.cc
  cancellation_test.cc
  connecting_test.cc
  failover_test.cc
  futures_test.cc
  hooks_test.cc
  queueing_test.cc
  shutdown_test.cc)
