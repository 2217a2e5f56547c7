#!/usr/bin/env bash
# Two NameNodes on one PostgreSQL database take over from each other, and the datanodes follow.
#
#   failover_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
# shellcheck source=tests/namenode/cli/cluster.sh
source "$(dirname "$0")/cluster.sh"

noise 300000 >original

start_member() { start "$1" namenode-rpc --store "$url"; }
stands_by() { health_says "${address_of[$1]}" "stands by: the leader is ${address_of[$2]}"; }
put_file() { fs 0 --timeout 1m put original "$1"; }

standby_takes_over_from_a_killed_leader() {
  start_postgres
  start_member first
  start_member second
  address_of[namenode]=${address_of[second]},${address_of[first]}
  start_host a
  start_host b
  await_datanodes
  put_file /before
  await stands_by second first

  crash first
  put_file /after-the-kill
  start_member first
  await stands_by first second
}

frozen_leader_stands_by_once_it_thaws() {
  kill -STOP "${pid_of[second]}"
  put_file /during-the-freeze
  kill -CONT "${pid_of[second]}"
  await stands_by second first
}

every_file_has_both_copies() {
  await_datanodes
  fs 0 fsck --verify
  fs 0 get -r / fetched
  for name in before after-the-kill during-the-freeze; do same original "fetched/$name"; done
  df_matches '"blocks": 6, "datanodes"' || fail "expected two copies of three blocks: $out"
}

leader_that_stops_takes_no_datanode_for_dead() {
  local before
  before=$(wc -l <first.log)
  stop first
  lacks "$(tail -n "+$((before + 1))" first.log)" warning
}

run_tests standby_takes_over_from_a_killed_leader frozen_leader_stands_by_once_it_thaws \
  every_file_has_both_copies leader_that_stops_takes_no_datanode_for_dead
for name in a b second; do stop "$name"; done
stop postgres INT
