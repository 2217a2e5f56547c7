find_package(rapidcheck REQUIRED)

darpc_add_test_objects(darpc_protocol_tests
  accounts_property_test.cc
  address_test.cc
  breach_test.cc
  buffer_test.cc
  call_test.cc
  bulk_breach_test.cc
  deadline_test.cc
  endpoint_property_test.cc
  flow_test.cc
  handshake_test.cc
  histogram_test.cc
  key_test.cc
  liveness_test.cc
  meter_test.cc
  parting_test.cc
  preamble_test.cc
  text_test.cc
  timer_test.cc)
target_link_libraries(darpc_protocol_tests PUBLIC darpc_rig OpenSSL::Crypto rapidcheck)
