#include "tools/darpc/stats_difference.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <type_traits>

namespace darpc::command {
namespace {

template <typename T>
using List = ::google::protobuf::RepeatedPtrField<T>;

uint64_t SaturatingSub(uint64_t later, uint64_t earlier) {
  return later - std::min(later, earlier);
}

// Calls `subtract` on each element of `later` and the element of `earlier` that has the same key.
template <typename T, typename KeyOf, typename Subtract>
void SubtractEach(List<T>& later, const List<T>& earlier, KeyOf key_of, Subtract subtract) {
  std::map<std::decay_t<std::invoke_result_t<KeyOf, const T&>>, const T*> by_key;
  for (const T& each : earlier) by_key[std::invoke(key_of, each)] = &each;
  for (T& each : later) {
    const auto match = by_key.find(std::invoke(key_of, each));
    if (match != by_key.end()) subtract(each, *match->second);
  }
}

// Subtracts outcomes or buckets, and drops those that become empty.
template <typename T, typename KeyOf>
void SubtractCalls(List<T>& later, const List<T>& earlier, KeyOf key_of) {
  SubtractEach(later, earlier, key_of, [](T& now, const T& then) {
    now.set_calls(SaturatingSub(now.calls(), then.calls()));
  });
  const auto empty = [](const T& each) { return each.calls() == 0; };
  later.erase(std::remove_if(later.begin(), later.end(), empty), later.end());
}

void SubtractTraffic(v1::Traffic& now, const v1::Traffic& then) {
  now.set_slots_sent(SaturatingSub(now.slots_sent(), then.slots_sent()));
  now.set_slots_received(SaturatingSub(now.slots_received(), then.slots_received()));
  now.set_doorbells(SaturatingSub(now.doorbells(), then.doorbells()));
  now.set_bulk_bytes_sent(SaturatingSub(now.bulk_bytes_sent(), then.bulk_bytes_sent()));
  now.set_bulk_bytes_received(SaturatingSub(now.bulk_bytes_received(), then.bulk_bytes_received()));
  now.set_credit_stalls(SaturatingSub(now.credit_stalls(), then.credit_stalls()));
  now.set_client_short_of_credit(
      SaturatingSub(now.client_short_of_credit(), then.client_short_of_credit()));
}

void SubtractHistogram(v1::Histogram& now, const v1::Histogram& then) {
  SubtractCalls(*now.mutable_buckets(), then.buckets(), &v1::Histogram::Bucket::below_ns);
  now.set_sum_ns(SaturatingSub(now.sum_ns(), then.sum_ns()));
  now.set_samples(SaturatingSub(now.samples(), then.samples()));
}

void SubtractMethod(v1::MethodStatistics& now, const v1::MethodStatistics& then) {
  now.set_calls(SaturatingSub(now.calls(), then.calls()));
  SubtractCalls(*now.mutable_outcomes(), then.outcomes(), &v1::MethodStatistics::Outcome::code);
  now.set_shed(SaturatingSub(now.shed(), then.shed()));
  SubtractHistogram(*now.mutable_latency(), then.latency());
  SubtractHistogram(*now.mutable_queue_delay(), then.queue_delay());
}

void SubtractCore(v1::CoreStatistics& now, const v1::CoreStatistics& then) {
  now.set_busy_ns(SaturatingSub(now.busy_ns(), then.busy_ns()));
  now.set_completions(SaturatingSub(now.completions(), then.completions()));
  SubtractTraffic(*now.mutable_traffic(), then.traffic());
}

void SubtractConnection(v1::ConnectionStatistics& now, const v1::ConnectionStatistics& then) {
  SubtractTraffic(*now.mutable_traffic(), then.traffic());
}

}  // namespace

v1::ServerStatistics Difference(v1::ServerStatistics later, const v1::ServerStatistics& earlier) {
  if (later.uptime_ns() < earlier.uptime_ns()) return later;
  later.set_uptime_ns(later.uptime_ns() - earlier.uptime_ns());
  later.set_unknown_method_calls(
      SaturatingSub(later.unknown_method_calls(), earlier.unknown_method_calls()));
  later.set_refused_keys(SaturatingSub(later.refused_keys(), earlier.refused_keys()));
  later.set_unproven_dropped(SaturatingSub(later.unproven_dropped(), earlier.unproven_dropped()));
  SubtractEach(*later.mutable_methods(), earlier.methods(), &v1::MethodStatistics::name,
               SubtractMethod);
  SubtractEach(*later.mutable_connections(), earlier.connections(), &v1::ConnectionStatistics::id,
               SubtractConnection);
  for (int i = 0; i < std::min(later.cores_size(), earlier.cores_size()); ++i) {
    SubtractCore(*later.mutable_cores(i), earlier.cores(i));
  }
  return later;
}

}  // namespace darpc::command
