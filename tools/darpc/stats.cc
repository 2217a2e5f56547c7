#include "tools/darpc/stats.h"

#include <utility>

#include "darpc/v1/statistics.darpc.h"
#include "tools/darpc/interruption.h"
#include "tools/darpc/json_codec.h"
#include "tools/darpc/output.h"
#include "tools/darpc/stats_difference.h"
#include "tools/darpc/stats_tables.h"

namespace darpc::command {
namespace {

absl::StatusOr<v1::ServerStatistics> FetchStatistics(const Session& session) {
  Future<v1::ServerStatistics> call =
      v1::StatisticsRpc::Stub(session.channel()).Get({}, session.Options());
  while (!call.WaitFor(kInterruptionCheck)) {
    if (Interrupted()) call.Cancel();
  }
  absl::StatusOr<v1::ServerStatistics> reply = call.Get();
  if (absl::IsUnimplemented(reply.status()) && session.is_grpc()) {
    return Failure(absl::UnimplementedError(
        session.address() + " is not a darpc server, or its statistics are switched off"));
  }
  if (absl::IsUnimplemented(reply.status())) {
    return Failure(
        absl::UnimplementedError("statistics are switched off on " + session.address() +
                                 "; start the server with ServerOptions::statistics on"));
  }
  if (!reply.ok()) return Failure(reply.status());
  return reply;
}

absl::Status Watch(const Session& session, v1::ServerStatistics earlier,
                   const StatsSettings& settings) {
  JsonCodec codec(*v1::ServerStatistics::descriptor());
  CatchInterruption();
  while (SleepUnlessInterrupted(settings.interval)) {
    absl::StatusOr<v1::ServerStatistics> later = FetchStatistics(session);
    if (!later.ok()) return Interrupted() ? absl::OkStatus() : later.status();
    const v1::ServerStatistics change = Difference(*later, earlier);
    absl::Status printed = settings.json ? codec.Print(change, Layout::kOneLine)
                                         : Print(ToTables(change, Counts::kPerSecond) + "\n");
    if (!printed.ok()) return printed;
    earlier = *std::move(later);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Stats(const Target& target, const StatsSettings& settings) {
  if (settings.interval < absl::Milliseconds(10)) {
    return absl::InvalidArgumentError("--interval must be at least 10ms");
  }
  const absl::StatusOr<Session> session = Session::Open(target);
  if (!session.ok()) return session.status();
  absl::StatusOr<v1::ServerStatistics> statistics = FetchStatistics(*session);
  if (!statistics.ok()) return statistics.status();

  if (settings.watch) return Watch(*session, *std::move(statistics), settings);
  if (!settings.json) return Print(ToTables(*statistics, Counts::kTotal));
  return JsonCodec(*v1::ServerStatistics::descriptor()).Print(*statistics, Layout::kIndented);
}

}  // namespace darpc::command
