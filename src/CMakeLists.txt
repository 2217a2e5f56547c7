add_library(darpc
  futures/buffer.cc
  futures/completion_list.cc
  futures/core.cc
  futures/coroutine.cc
  futures/gathering.cc
  futures/operation.cc
  futures/waiter.cc
  futures/worker_pool.cc
  base/address.cc
  base/budget.cc
  base/buffer_pool.cc
  base/counted_warning.cc
  base/errors.cc
  base/fd.cc
  base/fork.cc
  base/keep_loaded.cc
  base/key.cc
  base/log.cc
  base/manager.cc
  base/mapping.cc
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
  client/batch.cc
  client/call.cc
  client/call_pool.cc
  client/channel.cc
  client/channel_core.cc
  client/check_options.cc
  client/client_loops.cc
  client/dynamic_stub.cc
  client/launch.cc
  client/poller.cc
  client/region.cc
  client/route.cc
  client/twins.cc
  protocol/annex.cc
  protocol/cargo.cc
  protocol/client_endpoint.cc
  protocol/endpoint.cc
  protocol/grace_timer.cc
  protocol/key_exchange.cc
  protocol/offers.cc
  protocol/parcels.cc
  protocol/server_endpoint.cc
  protocol/stream.cc
  protocol/transfer.cc
  protocol/transfers.cc
  loop/baton.cc
  loop/cancellation.cc
  loop/dispatch.cc
  loop/keeper.cc
  loop/lookout.cc
  loop/loop.cc
  loop/patience.cc
  server/builtins.cc
  server/check_options.cc
  server/exchange.cc
  server/guest_list.cc
  server/hatch.cc
  server/method_table.cc
  server/reactor.cc
  server/responder.cc
  server/roster.cc
  server/server.cc
  server/server_core.cc
  server/session.cc
  server/stall_watch.cc
  server/statistics.cc
  server/team.cc
  transport/dial.cc
  transport/drivers.cc
  transport/listeners.cc
  transport/common/cluster.cc
  transport/common/preamble.cc
  transport/common/socket_listener.cc
  transport/shm/cluster.cc
  transport/shm/connector.cc
  transport/shm/link.cc
  transport/shm/listener.cc
  transport/shm/memfd.cc
  transport/shm/socket.cc
  transport/tcp/cluster.cc
  transport/tcp/connector.cc
  transport/tcp/hang_up.cc
  transport/tcp/link.cc
  transport/tcp/listener.cc
  transport/tcp/socket.cc
  transport/verbs/cluster.cc
  transport/verbs/cm_id.cc
  transport/verbs/connection.cc
  transport/verbs/connector.cc
  transport/verbs/instance.cc
  transport/verbs/link.cc
  transport/verbs/listener.cc
  transport/verbs/mover.cc
  transport/verbs/pin.cc
  transport/verbs/protection_domain.cc
  transport/verbs/registry.cc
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
  PRIVATE absl::cleanup absl::cord absl::flat_hash_map absl::flat_hash_set absl::node_hash_map
          absl::strings OpenSSL::Crypto PkgConfig::darpc_rdma Threads::Threads ${CMAKE_DL_LIBS})

# The built-in services' messages and stubs are part of the library.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(name health reflection statistics)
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
