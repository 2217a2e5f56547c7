#!/usr/bin/env bash
# --metrics, as promtool and a real Prometheus see it.
#
#   metrics_test.sh BIN_DIR
set -euo pipefail
self=$(realpath "$0")
# shellcheck source=tests/programs/common/harness.sh
source "${self%/*}/harness.sh"

get() { curl --silent --show-error --fail --noproxy '*' --max-time 30 "$@"; }

scrape() { page=$(get "$url"); }
scraped() { scrape && [[ $page == *"$1"* ]]; }
prometheus_listens() { api=$(grep -oP 'msg="Listening on" address=\K[0-9.:]+' prometheus.log); }

# evaluate PROMQL: sets `value`, once there is one.
evaluate() {
  value=$(get "http://$api/api/v1/query" --data-urlencode "query=$1" 2>/dev/null |
    grep -oP '"value":\[[0-9.]+,"\K[^"]+')
}

expect_value() {
  await evaluate "$1"
  [[ $value == "$2" ]] || fail "$1 is $value, not $2"
}

promtool_accepts_a_fresh_server() {
  echo 'blue: the secret of this test' >key
  export DARPC_KEY_FILE=key
  start_server namenode-rpc --in-memory --listen 127.0.0.1:0 --metrics localhost:0
  read -r -t 100 -u 3 url
  url=${url#metrics on }
  scrape
  promtool check metrics <<<"$page"
}

promtool_accepts_a_server_with_a_connection() {
  local client
  "$bin/darpc-fs" --namenode "tcp://$address" bench --seconds 3600 >client.log 2>&1 &
  client=$!
  await scraped 'transport="tcp",key="blue",core="0"}'
  has "$page" 'darpc_connections{transport="tcp"} 1'
  promtool check metrics <<<"$page"
  kill "$client"
  wait "$client" || true
}

prometheus_returns_the_exact_counts() {
  local prometheus target=${url#http://} method='method=~".*/Mkdir"'
  run 1 darpc-fs --namenode "$address" mkdir /d{1..700} /d{1..30}
  cat >prometheus.yml <<END
global: {scrape_interval: 1s}
scrape_configs: [{job_name: darpc, static_configs: [{targets: ["${target%/metrics}"]}]}]
END
  prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb \
    --web.listen-address=127.0.0.1:0 2>prometheus.log &
  prometheus=$!
  await prometheus_listens
  expect_value up 1
  expect_value "darpc_calls_total{$method}" 730
  expect_value "darpc_answers_total{$method,code=\"OK\"}" 700
  expect_value "darpc_answers_total{$method,code=\"ALREADY_EXISTS\"}" 30
  expect_value "histogram_quantile(0.5, darpc_call_duration_seconds_bucket{$method}) > bool 0" 1
  expect_value 'sum(darpc_core_slots_received_total) >= bool 730' 1
  kill "$prometheus"
  wait "$prometheus"
}

bad_metrics_address_stops_the_server_before_it_is_announced() {
  local target=${url#http://} bad
  run 1 namenode-rpc --in-memory --listen 127.0.0.1:0 --metrics "${target%/metrics}"
  has "$err" 'the port is in use'
  lacks "$out" listening
  for bad in 9464 :9464 127.0.0.1:65536 127.0.0.1:0s http://127.0.0.1:0; do
    run 2 darpc-bench server --listen 127.0.0.1:0 --metrics "$bad"
    has "$err" "cannot serve metrics on \"$bad\": it needs the form HOST:PORT"
  done
  run 2 darpc-bench server --listen 127.0.0.1:0 --metrics 127.0.0.1:0 --no-statistics
  has "$err" 'nothing to serve'
}

# Run only in a network namespace that has nothing but loopback, so nobody can reach the wildcard.
page_beyond_loopback_takes_consent_and_names_no_client() {
  local serve=(darpc-bench server --listen 127.0.0.1:0)
  ip link set lo up
  echo 'the secret of this test' >key
  run 2 "${serve[@]}" --metrics 0.0.0.0:0
  has "$err" 'refusing to serve metrics on "0.0.0.0:0"'
  lacks "$out" listening

  start_server "${serve[@]}" --metrics 0.0.0.0:0 --allow-anonymous
  stop_server

  start_server "${serve[@]}" --metrics 0.0.0.0:0 --key-file key
  read -r -t 100 -u 3 url
  url=http://127.0.0.1:${url##*:}
  "$bin/darpc" stats "tcp://$address" --key-file key --watch >client.log 2>&1 &
  await scraped 'darpc_connections{transport="tcp"} 1'
  lacks "$page" 'peer='
  lacks "$page" 'key='
  has "$page" 'darpc_connections_omitted 1'
  stop_server
}

if [[ -n ${DARPC_TEST_IN_NAMESPACE:-} ]]; then
  run_tests page_beyond_loopback_takes_consent_and_names_no_client
  exit
fi
DARPC_TEST_IN_NAMESPACE=1 PATH=$PATH:/usr/sbin unshare --map-root-user --net "$self" "$bin"
run_tests promtool_accepts_a_fresh_server promtool_accepts_a_server_with_a_connection \
  prometheus_returns_the_exact_counts bad_metrics_address_stops_the_server_before_it_is_announced \
  stop_server
