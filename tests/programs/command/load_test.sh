#!/usr/bin/env bash
# darpc load.
# shellcheck source=tests/programs/command/harness.sh
source "$(dirname "$0")/harness.sh"

the_server_sees_exactly_the_calls_that_are_reported() {
  load 0 Echo '{"name": "a"}' --calls 5000 --depth 300
  has "$out" "zoo.Keeper/Echo over $transport, depth 300"
  matches "$out" 'calls +5000 in .*latency +p50 .* max .*codes +OK 5000$'
  darpc 0 stats "$address"
  matches "$out" 'zoo.Keeper/Echo +5000 '
}

a_whole_stream_is_one_call() {
  local method
  yes "{\"text\": \"$(printf '%01000d' 0)\"}" | head -n 1000 >"$scratch/long.json" || true
  for method in Sum Chat; do
    load 0 "$method" "@$scratch/long.json" --calls 12 --depth 4 --json
    has "$out" '"codes":{"OK":12}'
    load 1 "$method" '{} {"number": -1} {}' --calls 3 --json
    has "$out" '"codes":{"OUT_OF_RANGE":3}'
  done
  load 0 Chat '{"text": "bye"} {}' --calls 50 --json
  has "$out" '"codes":{"OK":50}'
  load 1 Count '{"count": 5000, "code": 10}' --calls 4 --depth 2 --json
  has "$out" '"codes":{"ABORTED":4}'
}

failed_calls_are_counted_by_code() {
  load 1 Obey '{"code": 3, "message": "no"}' --calls 7 --json
  has "$out" '"calls":7,"errors":7'
  has "$err" '7 of 7 calls failed, the first with INVALID_ARGUMENT: no'
  load 1 Obey '{"delay_ms": 600000}' --calls 2 --timeout 300ms
  has "$out" 'DEADLINE_EXCEEDED 2'
}

a_rate_plans_a_fixed_number_of_calls() {
  load 0 Echo --rate 100 --seconds 0.07 --json
  has "$out" '"rate":100,'
  has "$out" '"calls":7,"errors":0'
  load 0 Echo --seconds 0.1 --json
  (($(number calls) > 0)) || fail "no calls: $out"
}

# The second call starts at 0.5 s, and stands for the half second after it.
the_reported_rate_is_never_above_the_planned_one() {
  load 0 Echo --rate 2 --seconds 1 --json
  has "$out" '"calls":2,'
  (($(number seconds) >= 1 && $(number calls_per_s) <= 2)) || fail "$out"
}

a_depth_that_the_server_caps_draws_a_warning() {
  load 0 Echo --depth 2000 --calls 1
  has "$err" "--depth 2000 is above the server's queue depth of 256"
  load 0 Echo --depth 256 --calls 1
  lacks "$err" depth
  load 0 Echo --rate 1000 --calls 1
  lacks "$err" depth
  load 0 Chat --depth 300 --calls 1
  lacks "$err" depth
}

seconds_take_a_unit_and_counts_are_decimal() {
  load 0 Echo --rate 50 --seconds 200ms --json
  has "$out" '"calls":10,'
  load 0 Echo --calls 010 --depth 010 --json
  has "$out" '"depth":10,'
  has "$out" '"calls":10,'
}

# Ten calls of 20 ms each are due within 10 us and go one at a time. However fast or slow the host
# is, the last cannot complete sooner than 200 ms after its planned start.
latency_counts_from_the_planned_start() {
  load 0 Obey '{"delay_ms": 20}' --rate 1e6 --depth 1 --calls 10 --json
  (($(number max_ns) > 190000000)) || fail "the wait for a place is missing: $out"
}

calls_that_found_no_place_are_reported() {
  load 0 Obey '{"delay_ms": 50}' --rate 1000 --depth 1 --seconds 0.1 --json
  (($(number unsent) > 90 && $(number unsent) + $(number calls) == 100)) || fail "$out"
}

an_interruption_gives_the_report() {
  start_client load "$address" zoo.Keeper/Chat '{}' --seconds 1000 --depth 4 --json
  await_line '^[0-9]+ s: [1-9][0-9]* calls, .* 0 failed'
  kill -INT "$client"
  await_client 0
  has "$out" '"interrupted":true'
  (($(number calls) > 0)) || fail "no calls: $out"
}

bad_settings_are_wrong_usage() {
  local setting
  for setting in --depth=0 --rate=nan --rate=-1 --seconds=0 --calls=0 --calls=many \
    --seconds=soon --seconds=inf --depth=99999999999; do
    load 2 Echo "$setting"
    has "$err" "${setting%=*}"
  done
  load 2 Echo '{"nmae": 1}'
  has "$err" 'did you mean name?'
}

the_death_of_the_server_is_a_failure() {
  start_client load "$address" zoo.Keeper/Echo '{}' --rate 200 --seconds 1000
  await_line ' 0 failed'
  stop_server
  await_line ' [1-9][0-9]* failed'
  kill -TERM "$client"
  await_client 1
  matches "$out" 'codes +OK [0-9]+, .*UNAVAILABLE [0-9]+'
}

the_server_sees_exactly_the_calls_that_are_reported
a_whole_stream_is_one_call
failed_calls_are_counted_by_code
a_rate_plans_a_fixed_number_of_calls
the_reported_rate_is_never_above_the_planned_one
a_depth_that_the_server_caps_draws_a_warning
seconds_take_a_unit_and_counts_are_decimal
latency_counts_from_the_planned_start
calls_that_found_no_place_are_reported
an_interruption_gives_the_report
bad_settings_are_wrong_usage
the_death_of_the_server_is_a_failure
