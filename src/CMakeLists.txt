add_library(darpc
  base/address.cc
  base/biased_lock.cc
  base/blocking_pool.cc
  base/pinned_budget.cc
  base/buffer_pool.cc
  base/counted_warning.cc
  base/errors.cc
  base/extent_allocator.cc
  base/fd.cc
  base/fork.cc
  base/keep_loaded.cc
  base/shared_key.cc
  base/log.cc
  base/manager_thread.cc
  base/mapping.cc
  base/memory_limit.cc
  base/message_buffer.cc
  base/metadata.cc
  base/option_check.cc
  base/printable.cc
  base/random.cc
  base/segment.cc
  base/socket_address.cc
  base/text.cc
  base/thread.cc
  base/timer.cc
  base/version.cc
  client/backend.cc
  client/balancer.cc
  client/batch.cc
  client/call.cc
  client/call_pool.cc
  client/channel.cc
  client/channel_impl.cc
  client/channel_meters.cc
  client/channel_queue.cc
  client/channel_retries.cc
  client/check_options.cc
  client/circuit_breaker.cc
  client/discovery.cc
  client/dynamic_stub.cc
  client/loop_pool.cc
  client/per_core_channels.cc
  client/poller.cc
  client/region.cc
  client/start_call.cc
  client/subchannel.cc
  client/throttle.cc
  futures/combinator.cc
  futures/completion_list.cc
  futures/core_jobs.cc
  futures/coroutine.cc
  futures/open_batches.cc
  futures/operation.cc
  futures/waiter.cc
  loop/deferred_release.cc
  loop/callback_dispatch.cc
  loop/cancellation.cc
  loop/coroutine_queue.cc
  loop/dedicated_driver.cc
  loop/driver.cc
  loop/idle_strategy.cc
  loop/loop.cc
  loop/loop_lock.cc
  loop/passive_driver.cc
  loop/readiness_fd.cc
  loop/shared_driver.cc
  loop/wait_queue.cc
  protocol/backpressure.cc
  protocol/bulk_state.cc
  protocol/call_headers.cc
  protocol/client_endpoint.cc
  protocol/client_protocol.cc
  protocol/endpoint.cc
  protocol/framed_stream.cc
  protocol/grpc/client_call.cc
  protocol/grpc/client_endpoint.cc
  protocol/grpc/gzip.cc
  protocol/grpc/headers.cc
  protocol/grpc/http2_endpoint.cc
  protocol/grpc/http2_stream.cc
  protocol/grpc/server_call.cc
  protocol/grpc/server_endpoint.cc
  protocol/grpc/status.cc
  protocol/key_exchange.cc
  protocol/large_messages.cc
  protocol/memory_budget.cc
  protocol/offered_memory.cc
  protocol/revoke_timer.cc
  protocol/server_endpoint.cc
  protocol/server_protocol.cc
  protocol/stream.cc
  protocol/transfer.cc
  protocol/transfer_scheduler.cc
  server/builtin_services.cc
  server/call_context.cc
  server/call_queue.cc
  server/call_runner.cc
  server/call_runner_answers.cc
  server/check_options.cc
  server/codec_pool.cc
  server/connection_registry.cc
  server/grant.cc
  server/grpc_descriptors.cc
  server/grpc_health.cc
  server/grpc_reflection.cc
  server/method_table.cc
  server/pending_redirects.cc
  server/reactor.cc
  server/reactor_group.cc
  server/responder.cc
  server/server.cc
  server/server_impl.cc
  server/scheduler.cc
  server/session.cc
  server/statistics.cc
  server/transfer_handle.cc
  server/watchdog.cc
  server/worker_pool.cc
  transport/common/cluster.cc
  transport/common/preamble.cc
  transport/common/socket_listener.cc
  transport/common/tls_context.cc
  transport/dial.cc
  transport/dial_permit.cc
  transport/listeners.cc
  transport/shm/cluster.cc
  transport/shm/connector.cc
  transport/shm/link.cc
  transport/shm/listener.cc
  transport/shm/memfd.cc
  transport/shm/socket.cc
  transport/tcp/cluster.cc
  transport/tcp/connector.cc
  transport/tcp/lingering_close.cc
  transport/tcp/link.cc
  transport/tcp/listener.cc
  transport/tcp/socket.cc
  transport/tcp/stream_socket.cc
  transport/tcp/tls_certificate.cc
  transport/tcp/tls_session.cc
  transport/transports.cc
  transport/verbs/cluster.cc
  transport/verbs/cm_id.cc
  transport/verbs/connection.cc
  transport/verbs/connector.cc
  transport/verbs/instance.cc
  transport/verbs/link.cc
  transport/verbs/listener.cc
  transport/verbs/one_sided_queue.cc
  transport/verbs/pin.cc
  transport/verbs/pin_memory.cc
  transport/verbs/protection_domain.cc
  transport/verbs/registration_cache.cc
  transport/verbs/slot_pool.cc
)
add_library(darpc::darpc ALIAS darpc)

# Option structs grow, so a minor release keeps the API but not the ABI.
set_target_properties(darpc PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
darpc_compile_by_directory(darpc)
target_compile_features(darpc PUBLIC cxx_std_20)
# Lets the compiler inline within the library although it is position-independent.
target_compile_options(darpc PRIVATE -fno-semantic-interposition)
target_compile_definitions(darpc PRIVATE DARPC_VERSION="${PROJECT_VERSION}")
target_include_directories(darpc
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(darpc
  PUBLIC protobuf::libprotobuf absl::any_invocable absl::status absl::statusor absl::time
  PRIVATE absl::cleanup absl::cord absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::node_hash_map
          absl::str_format absl::strings OpenSSL::SSL PkgConfig::darpc_nghttp2 PkgConfig::darpc_rdma Threads::Threads
          ZLIB::ZLIB ${CMAKE_DL_LIBS})

# The built-in services' messages and stubs are part of the library.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(name grpc_health grpc_reflection grpc_status health reflection statistics)
  _darpc_generate(darpc ${PROJECT_SOURCE_DIR}/proto/darpc/v1/${name}.proto darpc/v1/${name}.proto
                  ${PROJECT_SOURCE_DIR}/proto ${generated})
  set_source_files_properties(${generated}/darpc/v1/${name}.pb.cc PROPERTIES COMPILE_OPTIONS -w)
endforeach()
target_include_directories(darpc SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)

add_library(darpc_testing testing/pipe.cc testing/sandbox.cc testing/test_context.cc)
add_library(darpc::testing ALIAS darpc_testing)
set_target_properties(darpc_testing PROPERTIES
  EXPORT_NAME testing
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(darpc_testing PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(darpc_testing PUBLIC darpc PRIVATE absl::flat_hash_map absl::leak_check)
