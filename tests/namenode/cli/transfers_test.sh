#!/usr/bin/env bash
# Moves bytes through darpc-fs to a memory and a disk datanode, and back.
#
#   transfers_test.sh BIN_DIR LISTEN_ADDRESS TREE
#
# It copies up to 10,000 files of TREE.
set -euo pipefail
tree=$(realpath "${3:?usage: $0 BIN_DIR LISTEN_ADDRESS TREE}")
# On a disk, most of the time would go to syncing and removing thousands of files.
room=$(df --output=avail -m /dev/shm 2>/dev/null | tail -n 1) || room=0
((room < 4096)) || export TMPDIR=/dev/shm
# shellcheck source=tests/namenode/cli/cluster.sh
source "$(dirname "$0")/cluster.sh"

each_benchmark_reports_and_cleans_up() {
  local mode bytes='0\.0'
  for mode in lookup create write read random-write random-read; do
    [[ $mode != write ]] || bytes='[1-9][0-9.]*'
    fs 0 bench "$mode" --json --seconds 0.1 --nodes 100 --size 1MiB
    has "$out" "{\"mode\": \"$mode\", \"transport\": \"$transport\""
    matches "$out" '"calls": [1-9][0-9]*, "errors": 0, .*"bytes_per_s": '"$bytes"', "p50_ns": [1-9]'
  done
  await df_matches '"files": 0, "directories": 1, .*"blocks": 0, "datanodes"'
}

long_file_is_spread_over_the_disk_datanodes_and_comes_back() {
  start_datanode other --capacity 64MiB --data-dir other
  noise 9000000 >long
  fs 0 put --json long /
  printed '{"files": 1, "directories": 0, "bytes": 9000000, "errors": 0}'
  fs 0 locate /long
  has "$out" '/long: 9000000 bytes in 3 blocks'
  matches "$out" "disk +live +${address_of[disk]}"
  matches "$out" "disk +live +${address_of[other]}"
  lacks "$out" memory
  fs 0 get /long long.back
  printed ''
  same long long.back
  fs 0 put --class memory long /long
  fs 0 get /long long.back
  same long long.back
  stop other
}

copy_of_a_tree_comes_back() {
  local files
  mkdir original
  (cd "$tree" && find . -type f -print0 | sed -zn 1,10000p |
    xargs -0 cp --parents -t "$scratch/original")
  files=$(find original -type f | wc -l)
  fs 0 put -r --json original /tree
  has "$out" "{\"files\": $files, "
  fs 0 get -r /tree fetched
  same original fetched
  fs 0 fsck
  matches "$out" "^checked $((files + 1)) files .*: nothing is wrong$"
  echo "$out"
}

capacity=4GiB start_cluster
run_tests each_benchmark_reports_and_cleans_up \
  long_file_is_spread_over_the_disk_datanodes_and_comes_back copy_of_a_tree_comes_back
stop_cluster
