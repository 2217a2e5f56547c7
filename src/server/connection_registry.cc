#include "src/server/connection_registry.h"

#include "src/server/session.h"

namespace darpc::internal {
namespace {

void AddTraffic(const Session& session, v1::Traffic& sum) {
  const Traffic& traffic = session.endpoint().traffic();
  sum.set_slots_sent(sum.slots_sent() + traffic.slots_sent.get());
  sum.set_slots_received(sum.slots_received() + traffic.slots_received.get());
  sum.set_doorbells(sum.doorbells() + traffic.doorbells.get());
  sum.set_credit_stalls(sum.credit_stalls() + traffic.credit_stalls.get());
  sum.set_client_short_of_credit(sum.client_short_of_credit() + traffic.peer_short_of_credit.get());
  sum.set_bulk_bytes_sent(sum.bulk_bytes_sent() + traffic.bulk_bytes.sent.get());
  sum.set_bulk_bytes_received(sum.bulk_bytes_received() + traffic.bulk_bytes.received.get());
}

}  // namespace

void ConnectionRegistry::Add(const Session& session) {
  const MutexLock lock(mutex_);
  open_.insert(&session);
}

void ConnectionRegistry::Remove(const Session& session) {
  const MutexLock lock(mutex_);
  if (open_.erase(&session) > 0) AddTraffic(session, closed_traffic_);
}

void ConnectionRegistry::Report(v1::ServerStatistics& server, v1::CoreStatistics& core) const {
  const MutexLock lock(mutex_);
  core.set_connections(open_.size());
  *core.mutable_traffic() = closed_traffic_;
  for (const Session* session : open_) {
    v1::ConnectionStatistics& connection = *server.add_connections();
    connection.set_id(session->id());
    connection.set_peer(session->peer().ToString());
    connection.set_transport(std::string(TransportName(session->transport())));
    connection.set_key_name(std::string(session->key_name()));
    connection.set_core(session->core().index());
    connection.set_queue_depth(session->wire().unanswered());
    connection.set_grpc(session->protocol() == Protocol::kGrpc);
    connection.set_encrypted(session->encrypted());
    AddTraffic(*session, *connection.mutable_traffic());
    AddTraffic(*session, *core.mutable_traffic());
  }
}

}  // namespace darpc::internal
