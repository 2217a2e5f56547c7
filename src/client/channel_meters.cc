#include "src/client/channel_meters.h"

#include <string_view>

#include "src/protocol/meter_report.h"

namespace darpc::internal {
namespace {

using Statistics = v1::ChannelStatistics;

static_assert(static_cast<int>(ServerMeter::State::kLeaving) == Statistics::LEAVING);

void ReportMethods(Meters<ServerMeter> servers,
                   google::protobuf::RepeatedPtrField<Statistics::Method>& reports) {
  std::map<std::string_view, std::vector<const AttemptMeter*>> by_name;
  for (const ServerMeter* server : servers) {
    for (const AttemptMeter* method : server->methods()) by_name[method->name].push_back(method);
  }
  for (const auto& [name, all] : by_name) {
    const Meters<AttemptMeter> meters = all;
    Statistics::Method& report = *reports.Add();
    report.set_name(std::string(name));
    report.set_retries(SumOf(meters, [](const auto& meter) { return meter.retries.get(); }));
    report.set_hedges(SumOf(meters, [](const auto& meter) { return meter.hedges.get(); }));
    ReportCalls(meters, report);
  }
}

// The state is that of the first channel, unless another can use the server.
void ReportServer(Meters<ServerMeter> meters, Statistics::Server& report) {
  ServerMeter::State state = meters.front()->state;
  for (const ServerMeter* meter : meters) {
    if (meter->state == ServerMeter::State::kReady) state = ServerMeter::State::kReady;
  }
  report.set_address(meters.front()->address);
  report.set_state(static_cast<Statistics::State>(state));
  report.set_connections(SumOf(meters, &ServerMeter::connections));
  report.set_bulk_bytes_sent(
      SumOf(meters, [](const auto& meter) { return meter.bulk_bytes.sent.get(); }));
  report.set_bulk_bytes_received(
      SumOf(meters, [](const auto& meter) { return meter.bulk_bytes.received.get(); }));
  ReportMethods(meters, *report.mutable_methods());
}

}  // namespace

AttemptMeter& ServerMeter::Find(const Method& method) {
  auto found = methods_.find(method.id);
  if (found == methods_.end()) {
    const MutexLock lock(mutex_);
    found = methods_.try_emplace(method.id, method).first;
  }
  latest_id_ = method.id;
  latest_ = &found->second;
  return *latest_;
}

std::vector<const AttemptMeter*> ServerMeter::methods() const {
  const MutexLock lock(mutex_);
  std::vector<const AttemptMeter*> all;
  all.reserve(methods_.size());
  for (const auto& [id, meter] : methods_) all.push_back(&meter);
  return all;
}

std::shared_ptr<ServerMeter> ChannelMeters::AddServer(std::string address) {
  auto meter = std::make_shared<ServerMeter>(std::move(address));
  const MutexLock lock(mutex_);
  std::erase_if(servers_, [](const auto& server) { return server.expired(); });
  servers_.push_back(meter);
  return meter;
}

Statistics ChannelMeters::Report(std::span<const std::shared_ptr<ChannelMeters>> channels) {
  std::vector<std::shared_ptr<const ServerMeter>> servers;
  std::vector<const ServerMeter*> unsent;
  for (const std::shared_ptr<ChannelMeters>& channel : channels) {
    unsent.push_back(&channel->unsent_);
    const MutexLock lock(channel->mutex_);
    for (const std::weak_ptr<ServerMeter>& server : channel->servers_) {
      if (auto alive = server.lock()) servers.push_back(std::move(alive));
    }
  }
  std::map<std::string_view, std::vector<const ServerMeter*>> by_address;
  for (const auto& server : servers) by_address[server->address].push_back(server.get());
  Statistics statistics;
  for (const auto& [address, meters] : by_address) ReportServer(meters, *statistics.add_servers());
  ReportMethods(unsent, *statistics.mutable_unsent());
  return statistics;
}

}  // namespace darpc::internal
