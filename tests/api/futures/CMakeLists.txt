# Futures, coroutines, pools and darpc::testing, none of which needs a network.
darpc_add_test_objects(darpc_futures_tests
  misuse_test.cc
  overload_test.cc
  promise_test.cc
  retry_test.cc
  routing_test.cc
  sandbox_test.cc
  task_test.cc
  test_context_test.cc
  when_test.cc
  worker_pool_test.cc)
