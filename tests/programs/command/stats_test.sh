#!/usr/bin/env bash
# darpc stats.
# shellcheck source=tests/programs/command/harness.sh
source "$(dirname "$0")/harness.sh"

tables_show_methods_cores_and_connections() {
  local time='[0-9.]+ [num]?s'
  load 0 Obey --calls 5
  load 1 Obey '{"code": 5}' --calls 2
  darpc 0 stats "$address"
  matches "$out" "zoo.Keeper/Obey +7 +$time +$time +$time +0 +OK 5, NOT_FOUND 2"
  matches "$out" 'zoo.Keeper/Echo +0 +- +- +-'
  matches "$out" $'CORE +LOAD +CONNECTIONS +COMPLETIONS +DOORBELLS[^\n]*\n +0 +[0-9.]+% +[1-9]'
  matches "$out" "CONNECTION +PEER.* $transport "
  matches "$out" 'pinned [0-9.]+ [KMG]?i?B of '
}

json_has_the_same_counts() {
  darpc 0 stats "$address" --json
  has "${out//[$' \n']/}" '"name":"zoo.Keeper/Obey","calls":"7","outcomes":[{"code":0,"calls":"5"},'
}

only_the_busiest_of_many_connections_are_shown() {
  local watchers=() i
  for i in {1..33}; do
    "$bin/darpc" stats "$address" --watch --interval 200ms >/dev/null 2>&1 &
    watchers[i]=$!
  done
  start_client stats "$address" --watch --interval 50ms
  await_line '^and 2 less busy'
  kill -KILL "${watchers[@]}"
  wait "${watchers[@]}" 2>/dev/null || true
  kill -INT "$client"
  await_client 0
}

watching_shows_each_interval_alone() {
  start_client stats "$address" --watch --interval 50ms
  await_line 'METHOD +CALLS/S'
  await_line 'zoo.Keeper/Obey +0 +- +- +-'
  call 0 Obey
  await_line 'zoo.Keeper/Obey .* OK [0-9.]+$'
  await_line 'zoo.Keeper/Obey +0 +- +- +-'
  kill -INT "$client"
  await_client 0
}

watching_ends_with_the_server() {
  start_client stats "$address" --watch --interval 50ms --json
  await_line '^\{.*"name":"zoo.Keeper/Obey","calls":"0","outcomes":\[\].*\}$'
  stop_server
  await_client 1
  has "$out" UNAVAILABLE
}

clients_without_the_key_are_counted() {
  local key=(--key-file "$scratch/key")
  start_server key 'a secret of the zoo'
  (umask 077 && echo 'a secret of the zoo' >"$scratch/key")
  darpc 1 health "$address"
  darpc 0 stats "$address" "${key[@]}"
  has "$out" 'turned away: 1 for a wrong or missing key, 0 while unproven'
  start_client stats "$address" "${key[@]}" --watch --interval 50ms
  await_line '^turned away'
  has "$out" 'a second: 0 for a wrong or missing key'
  kill -INT "$client"
  await_client 0
}

tables_show_methods_cores_and_connections
json_has_the_same_counts
only_the_busiest_of_many_connections_are_shown
watching_shows_each_interval_alone
watching_ends_with_the_server
clients_without_the_key_are_counted
