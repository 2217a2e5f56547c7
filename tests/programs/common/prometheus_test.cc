#include "darpc/prometheus.h"

#include <cstdint>
#include <string>

#include "darpc/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "prometheus/text_serializer.h"
#include "tests/support/probe_service.h"

namespace darpc {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Exposition(const v1::ServerStatistics& statistics,
                       const PrometheusOptions& options = {}) {
  return prometheus::TextSerializer().Serialize(ToMetrics(statistics, options));
}

TEST(Prometheus, HistogramIsCumulativeOverFixedBounds) {
  v1::ServerStatistics statistics;
  v1::Histogram& latency = *statistics.add_methods()->mutable_latency();
  latency.set_sum_ns(1'500'000'000);
  for (const uint64_t below_ns : {uint64_t{256}, uint64_t{320}, uint64_t{512}, uint64_t{1} << 40}) {
    v1::Histogram::Bucket& bucket = *latency.add_buckets();
    bucket.set_below_ns(below_ns);
    bucket.set_calls(10);
  }
  const auto families = ToMetrics(statistics);
  const auto family =
      std::ranges::find(families, "darpc_call_duration_seconds", &prometheus::MetricFamily::name);
  ASSERT_NE(family, families.end());
  const prometheus::ClientMetric::Histogram& histogram = family->metric.at(0).histogram;
  ASSERT_EQ(histogram.bucket.size(), 28);
  EXPECT_DOUBLE_EQ(histogram.bucket[0].upper_bound, 256e-9);
  EXPECT_EQ(histogram.bucket[0].cumulative_count, 10);
  EXPECT_EQ(histogram.bucket[1].cumulative_count, 30);
  EXPECT_EQ(histogram.bucket[26].cumulative_count, 30);
  EXPECT_EQ(histogram.bucket[27].cumulative_count, 40);
  EXPECT_EQ(histogram.sample_count, 40);
  EXPECT_EQ(histogram.sample_sum, 1.5);
}

TEST(Prometheus, ConnectionsBeyondTheCapAreOnlyCounted) {
  v1::ServerStatistics statistics;
  for (uint64_t id = 1; id <= 5; ++id) {
    v1::ConnectionStatistics& connection = *statistics.add_connections();
    connection.set_id(id);
    connection.set_transport("tcp");
  }
  const std::string text = Exposition(statistics, {.max_connections = 2});
  EXPECT_THAT(text, HasSubstr("darpc_connection_queue_depth{connection=\"2\""));
  EXPECT_THAT(text, Not(HasSubstr("connection=\"3\"")));
  EXPECT_THAT(text, HasSubstr("\ndarpc_connections{transport=\"tcp\"} 5\n"));
  EXPECT_THAT(text, HasSubstr("\ndarpc_connections_omitted 3\n"));
}

TEST(Prometheus, ConnectionsThatWereTurnedAwayAreCounted) {
  v1::ServerStatistics statistics;
  statistics.set_refused_keys(3);
  statistics.set_unproven_dropped(5);
  const std::string text = Exposition(statistics);
  EXPECT_THAT(text, HasSubstr("\ndarpc_refused_keys_total 3\n"));
  EXPECT_THAT(text, HasSubstr("\ndarpc_unproven_dropped_total 5\n"));
}

TEST(Prometheus, CollectorReportsEachMethodAndServerOfAChannel) {
  test::ProbeService service;
  darpc::testing::Sandbox sandbox;
  const Channel channel = sandbox.ServeAndConnect({&service}).value();
  service.SetScript([](Context& context, const test::Note&, test::Note&) {
    return context.AnswerWith(context.attachments()[0].Read(0, Buffer::Allocate(3).value()));
  });
  const Attachment attachment = {Buffer::Allocate(3).value()};
  ASSERT_TRUE(
      test::ProbeRpc::Stub(channel).Script({}, {.attachments = {&attachment, 1}}).Get().ok());
  const PrometheusCollector collector(PrometheusOptions{.channels = {{"probes", channel}}});
  const std::string text = prometheus::TextSerializer().Serialize(collector.Collect());
  const std::string server = R"({channel="probes",server="sandbox:1")";
  const std::string method = server + R"(,method="darpc.test.Probe/Script")";
  EXPECT_THAT(text, HasSubstr("darpc_client_server_state" + server + R"(,state="READY"} 1)"));
  EXPECT_THAT(text, HasSubstr("darpc_client_outcomes_total" + method + R"(,code="OK"} 1)"));
  EXPECT_THAT(text, HasSubstr("darpc_client_call_duration_seconds_count" + method + "} 1"));
  EXPECT_THAT(text, HasSubstr("darpc_client_retries_total" + method + "} 0"));
  EXPECT_THAT(text, HasSubstr("darpc_client_hedges_total" + method + "} 0"));
  EXPECT_THAT(text, HasSubstr("darpc_client_bulk_sent_bytes_total" + server + "} 3\n"));
  EXPECT_THAT(text, HasSubstr("darpc_client_bulk_received_bytes_total" + server + "} 0"));
}

TEST(Prometheus, OnlyACoreThatIsInAHandlerNamesOne) {
  v1::ServerStatistics statistics;
  statistics.add_cores();
  statistics.add_cores()->set_running("zoo.Keeper/Obey");
  const std::string text = Exposition(statistics);
  EXPECT_THAT(text, HasSubstr(R"(darpc_core_running{core="1",handler="zoo.Keeper/Obey"} 1)"));
  EXPECT_THAT(text, Not(HasSubstr("darpc_core_running{core=\"0\"")));
}

TEST(Prometheus, LabelCannotForgeASeries) {
  v1::ServerStatistics statistics;
  statistics.add_connections()->set_peer("\"} 1\nforged 1");
  const std::string text = Exposition(statistics);
  EXPECT_THAT(text, HasSubstr(R"(peer="\"} 1\nforged 1")"));
  EXPECT_THAT(text, Not(HasSubstr("\nforged")));
}

}  // namespace
}  // namespace darpc
