#!/usr/bin/env bash
# darpc-fs when it is interrupted, when servers crash, and when data is damaged.
#
#   failures_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
# shellcheck source=tests/namenode/cli/cluster.sh
source "$(dirname "$0")/cluster.sh"

noise 5000000 >long
echo 'a short file' >short
mkfifo feed

# Sets `client`. The shell would have a background command ignore SIGINT.
start_fs() {
  env --default-signal=INT "$bin/darpc-fs" --namenode "${address_of[namenode]}" "$@" 2>client.log &
  client=$!
}

# Starts a put that has stored a block, and waits for more on descriptor 4.
start_endless_put() {
  start_fs put feed "$1"
  exec 4>feed
  cat long >&4
}

interrupt() {
  kill "-$1" "$client"
  ends_with $((128 + $(kill -l "$1"))) "$client"
}

has_blocks() { df_matches '"blocks": '"$1"', "datanodes"'; }
has_written_into() { [[ -s $(find "/proc/$client/fd" -lname "$PWD/$1/*" 2>/dev/null) ]]; }

# block_file PATH: that of its first block.
block_file() {
  fs 0 locate --json "$1"
  matches "$out" '"blocks": \[[^{]*\{"id": ([0-9]+)'
  echo blocks/blocks/*/"${BASH_REMATCH[1]}"-*
}

interrupted_put_changes_nothing_and_its_blocks_come_back() {
  fs 0 put --class disk short /old
  start_endless_put /new
  await has_blocks 2
  await grep -q 'stored 4.8 MiB, .*/s' client.log
  interrupt INT
  exec 4>&-
  start_endless_put /old
  interrupt KILL
  exec 4>&-
  await has_blocks 1
  fs 1 cat /old /new
  printed 'a short file'
  has "$err" '"/new"'
}

interrupted_get_changes_nothing() {
  local second signal
  start_datanode other --capacity 64MiB --in-memory
  fs 0 put --class memory long /long
  fs 0 locate /long
  second=${pid_of[memory]}
  [[ $out != *" ${address_of[other]}" ]] || second=${pid_of[other]}
  mkdir target && cp short target/old
  kill -STOP "$second"
  for signal in INT:new TERM:old KILL:new; do
    start_fs --timeout 1m get /long "target/${signal#*:}"
    await has_written_into target
    interrupt "${signal%:*}"
  done
  kill -CONT "$second"
  [[ $(ls -A target) == old ]] || fail "get left: $(ls -A target)"
  same short target/old
  fs 0 put --class disk long /long
  stop other
}

namenode_restart_ends_a_put_and_keeps_every_file() {
  start_endless_put /new
  crash namenode
  exec 4>&-
  ends_with 1 "$client"
  start_namenode --data-dir names
  await_datanodes
  fs 0 discard --yes
  fs 0 put --class memory short /volatile
  fs 0 get /long long.back
  same long long.back
  fs 0 rm /long
  fs 0 ls
  printed old volatile
}

empty_namenode_costs_the_datanodes_nothing() {
  stop namenode
  start_namenode --in-memory
  await grep -q 'namespace.*keeps its blocks' disk.log
  await grep -q 'namespace.*keeps its blocks' memory.log
  stop namenode
  start_namenode --data-dir names
  await_datanodes
  fs 0 cat /old /volatile
  printed 'a short file' 'a short file'
}

stopped_disk_datanode_is_no_loss() {
  fs 0 rm /volatile
  crash disk
  fs 1 cat /old
  has "$err" 'out of reach'
  lacks "$err" DATA_LOSS
  fs 1 fsck
  has "$out" 'unchecked: "/old"'
  start_disk
  fs 0 fsck --verify
}

restarted_memory_datanode_is_data_loss() {
  fs 0 put --class memory short /volatile
  crash memory
  start_memory
  fs 1 get /volatile target/new
  matches "$err" 'DATA_LOSS: .*"/volatile"'
  [[ $(ls -A target) == old ]] || fail "get left: $(ls -A target)"
  fs 1 fsck
  matches "$out" '^lost: "/volatile" block [0-9]+ on .*: 1 lost block$'
  fs 0 rm /volatile
}

# lines PATTERN COUNT: in `err`.
lines() { [[ $(grep -c "$1" <<<"$err") -eq $2 ]] || fail "expected $2 lines with '$1' in: $err"; }

cause_that_many_files_share_is_stated_once() {
  local size
  mkdir many large
  for size in {1..20}; do
    noise "$size" >"many/\": $size"
    truncate -s "$((100 + size))M" "large/$size"
  done
  fs 1 put -r --class disk large /large
  lines 'no room' 1
  matches "$err" '19 more paths failed for the same reason as "/large/[0-9]+": "/large/'

  fs 0 put -r --class disk many /on-disk
  fs 0 put -r --class memory many /in-memory
  crash disk
  fs 1 get -r --json /on-disk unreachable
  has "$out" '"errors": 20'
  lines "${address_of[disk]#*://}" 1
  has "$err" '19 more paths failed for the same reason as "/on-disk/\": '
  crash memory
  start_memory
  fs 1 get -r /in-memory lost
  lines "${address_of[memory]#*://}" 1
  lines 'DATA_LOSS: cannot read "/in-memory/' 20
  start_disk
  fs 1 rm -r /large /on-disk /in-memory /absent /missing
  lines 'no such file' 2
}

damage_on_disk_is_data_loss() {
  mkdir hurt && tee hurt/{changed,cut,missing,sound} <short >/dev/null
  fs 0 put -r --class disk hurt /hurt
  printf A | dd of="$(block_file /hurt/changed)" conv=notrunc status=none
  truncate -s 5 "$(block_file /hurt/cut)"
  rm "$(block_file /hurt/missing)"
  fs 1 get -r /hurt saved
  for name in changed cut missing; do has "$err" "DATA_LOSS: cannot read \"/hurt/$name\""; done
  [[ $(ls -A saved) == sound ]] || fail "get left: $(ls -A saved)"
  fs 1 fsck --verify --json
  has "$out" '{"kind": "damaged", "path": "/hurt/changed"'
  has "$out" '{"kind": "wrong_size", "path": "/hurt/cut"'
  has "$out" '{"kind": "lost", "path": "/hurt/missing"'
  has "$out" '"healthy": false, "files": 5, "blocks": 5, "lost": 1, "wrong_size": 1, "damaged": 1'
}

start_cluster
run_tests interrupted_put_changes_nothing_and_its_blocks_come_back interrupted_get_changes_nothing \
  namenode_restart_ends_a_put_and_keeps_every_file empty_namenode_costs_the_datanodes_nothing \
  stopped_disk_datanode_is_no_loss restarted_memory_datanode_is_data_loss \
  cause_that_many_files_share_is_stated_once damage_on_disk_is_data_loss
stop_cluster
