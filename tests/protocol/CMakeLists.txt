find_package(rapidcheck REQUIRED)

darpc_add_test_objects(darpc_protocol_tests
  accounting_property_test.cc
  address_test.cc
  backpressure_test.cc
  buffer_test.cc
  bulk_violation_test.cc
  call_test.cc
  content_test.cc
  deadline_test.cc
  disconnect_test.cc
  endpoint_property_test.cc
  flow_test.cc
  handshake_test.cc
  histogram_test.cc
  idle_strategy_test.cc
  key_test.cc
  liveness_test.cc
  meter_test.cc
  preamble_test.cc
  shm_ring_test.cc
  text_test.cc
  term_test.cc
  thread_rule_test.cc
  timer_test.cc
  violation_test.cc)
target_link_libraries(darpc_protocol_tests PUBLIC darpc_harness OpenSSL::Crypto rapidcheck)
