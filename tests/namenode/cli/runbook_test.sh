#!/usr/bin/env bash
# Follows docs/runbook.md, one section after another, with one tree that must stay whole.
#
#   runbook_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
# shellcheck source=tests/namenode/cli/cluster.sh
source "$(dirname "$0")/cluster.sh"

mkdir -p tree/sub
noise 5000000 >tree/long
for size in {1..40}; do noise "$((size * 9000))" >"tree/sub/$size"; done

all_copies_exist() { df_matches '"lost_blocks": 0, "unavailable_blocks": 0, "blocks_short_of_copies": 0'; }
blocks_on() { find "$1/blocks" -type f | wc -l; }
has_no_blocks() { [[ $(blocks_on "$1") -eq 0 ]]; }

hosts_are_live() {
  fs 0 df
  [[ $(grep -c '^disk  *live ' <<<"$out") -eq $1 ]]
}

tree_is_whole() {
  rm -rf fetched
  fs 0 get -r /tree fetched
  same tree fetched
}

metrics_say() {
  out=$(curl -sS "$metrics")
  grep -qx -- "$1" <<<"$out"
}

copies_are_made_as_hosts_join() {
  local line
  start_namenode --data-dir names --metrics 127.0.0.1:0
  read -r -u 3 line
  metrics=${line#metrics on }
  start_host a
  fs 0 put -r tree /tree
  fs 0 df
  has "$out" '42 blocks have fewer copies than asked for until more hosts join'
  start_host b
  start_host c
  await df_matches '"blocks": 126, "datanodes".*"blocks_short_of_copies": 0, "blocks_awaiting_hosts": 0'
  fs 0 fsck --verify
}

number_of_copies_is_changed() {
  fs 1 replicate 1 /tree
  has "$err" 'replicate -r'
  fs 0 replicate -r 1 /tree
  await df_matches '"blocks": 42, "datanodes"'
  fs 0 replicate -r 5 /tree
  printed '41 files have fewer than 5 copies until more hosts join'
  fs 0 replicate -r 3 /tree
  fs 0 fsck --verify
}

file_is_copied() {
  fs 0 cp -r --replicas 2 /tree /twin
  fs 0 get -r /twin twin
  same tree twin
  fs 0 locate --json /twin/long
  has "$out" '"replicas": 2'
  fs 1 cp -r /tree /tree/sub
  has "$err" 'into itself'
  fs 0 rm -r /twin
}

new_datanode_is_filled_by_a_rebalance() {
  start_host d
  fs 0 rebalance
  matches "$out" '^balanced, after moving [1-9]'
  fs 0 df --json
  python3 -c 'import json, sys
used = [datanode["used"] for datanode in json.load(sys.stdin)["datanodes"]]
sys.exit(max(used) > 1.2 * min(used))' <<<"$out" || fail "it is not balanced: $out"
  fs 0 fsck --verify
}

datanode_is_retired() {
  fs 0 retire "${address_of[a]}"
  has "$out" 'is retired'
  await has_no_blocks a
  stop a
  fs 0 fsck --verify
  lacks "$(fs 0 df && echo "$out")" down
  fs 1 retire "${address_of[b]}"
  has "$err" '42 blocks would lose a copy'
}

dead_datanode_is_reported_and_forgotten() {
  fs 1 forget "${address_of[b]}"
  has "$err" 'is running'
  crash b
  tree_is_whole
  await grep -q "${address_of[b]} is down" namenode.log
  await grep -q '42 blocks are short of copies' namenode.log
  await health_says "${address_of[namenode]}" '42 blocks are short of copies, 1 datanode is down'
  await metrics_say 'namenode_datanodes{state="down"} 1'
  for line in 'leader 1' 'files 41' 'blocks_short_of_copies 42' 'blocks_lost 0'; do
    metrics_say "namenode_$line" || fail "the metrics lack $line: $out"
  done
  promtool check metrics <<<"$(grep -E '^(# [A-Z]+ )?namenode_' <<<"$out")"
  fs 1 fsck
  has "$out" '42 blocks short of copies'

  rm -r b
  start_host b
  fs 0 forget "${address_of[b]}"
  has "$out" 'every block has its copies'
  fs 0 fsck --verify
  await health_says "${address_of[namenode]}" serving
}

last_copy_is_lost_only_by_consent() {
  local holder host
  fs 0 put --replicas 1 tree/sub/1 /single
  fs 0 locate /single
  for host in b c d; do [[ $out != *" ${address_of[$host]}" ]] || holder=$host; done
  crash "$holder"
  await health_says "${address_of[namenode]}" 'not serving: 1 block is only on datanodes that are down'
  rm -r "$holder"
  start_host "$holder"
  fs 1 forget "${address_of[$holder]}"
  has "$err" 'the last good copy of 1 block'
  fs 0 forget --yes "${address_of[$holder]}"
  has "$out" '1 block is lost'
  fs 1 cat /single
  has "$err" DATA_LOSS
  fs 1 fsck
  has "$out" 'lost: "/single"'
  fs 0 rm /single
  fs 0 fsck
}

namespace_is_backed_up_and_restored() {
  local before
  fs 0 backup names.backup
  [[ $(stat -c %a names.backup) == 600 ]] || fail "others may read the backup"
  fs 0 put tree/sub/2 /after-the-backup
  before=$(blocks_on b)
  stop namenode
  run 0 namenode-rpc --data-dir restored --restore-from names.backup
  start_namenode --data-dir restored
  tree_is_whole
  fs 1 stat /after-the-backup
  await df_matches '("discardable_blocks": 1.*){3}'
  [[ $(blocks_on b) -eq $before ]] || fail "the restore has cost a block"
  fs 0 discard --yes
  fs 0 fsck --verify
}

namespace_moves_to_postgresql_and_fails_over() {
  local host option
  start_postgres
  for host in namenode b c d; do stop "$host"; done
  run 0 namenode-rpc --store "$url" --restore-from restored
  start first namenode-rpc --store "$url"
  start second namenode-rpc --store "$url"
  address_of[namenode]=${address_of[second]},${address_of[first]}
  for host in b c d; do start_host "$host"; done
  await health_says "${address_of[second]}" "stands by: the leader is ${address_of[first]}"
  fs 0 --timeout 1m put tree/long /on-postgresql

  crash first
  fs 0 --timeout 1m put tree/long /after-the-takeover
  tree_is_whole
  await all_copies_exist
  lacks "$(cat ./*.log)" open-sesame
  for option in --data-dir --lease-term --; do
    run 2 namenode-rpc --store "$url" "$option" "$url"
    lacks "$err" open-sesame
  done
}

namespace_moves_back_to_rocksdb() {
  run 1 namenode-rpc --data-dir back --restore-from "$url"
  has "$err" 'stop all of its NameNodes first'
  stop second
  run 0 namenode-rpc --data-dir back --restore-from "$url"
  stop postgres INT
  start first namenode-rpc --data-dir back
  await hosts_are_live 3
  fs 0 get /after-the-takeover long
  same tree/long long
  fs 0 fsck --verify
}

run_tests copies_are_made_as_hosts_join number_of_copies_is_changed file_is_copied \
  new_datanode_is_filled_by_a_rebalance datanode_is_retired dead_datanode_is_reported_and_forgotten \
  last_copy_is_lost_only_by_consent namespace_is_backed_up_and_restored \
  namespace_moves_to_postgresql_and_fails_over namespace_moves_back_to_rocksdb
