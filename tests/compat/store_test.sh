#!/usr/bin/env bash
# Opens the NameNode's and the datanode's stores of each format, as a release left them.
#
#   store_test.sh BIN_DIR LISTEN_ADDRESS            checks each store-N.tar.gz beside this file
#   store_test.sh BIN_DIR LISTEN_ADDRESS ARCHIVE    writes such a file, for a new format
set -euo pipefail
here=$(realpath "$(dirname "$0")")
archive=${3:+$(realpath "$3")}
# shellcheck source=tests/namenode/cli/cluster.sh
source "$here/../namenode/cli/cluster.sh"

odd_name=$'caf\xc3\xa9 \xff*'

start_both() {
  start_namenode --data-dir names
  start_datanode disk --capacity 64MiB --data-dir blocks --host example
  await df_matches '"live": true'
}

make_expected_tree() {
  mkdir -p tree/empty tree/a/b
  seq 3000 >tree/a/b/numbers
  echo odd >"tree/$odd_name"
  : >tree/a/nothing
  yes 'two blocks' | head -c 4200000 >tree/large || true
}

# Part of it is in RocksDB's tables, and part only in its log, as after a crash. The datanode
# has yet to hear of the last removal.
write_archive() {
  mkdir -p first/a first/gone
  cp tree/large first/moved
  echo old >first/a/nothing
  echo gone >first/gone/file
  start_both
  fs 0 put -r first /tree
  stop namenode
  start_namenode --data-dir names
  await df_matches '"live": true'
  fs 0 rm -r /tree/gone
  fs 0 mv /tree/moved /tree/large
  fs 0 mkdir /tree/empty
  fs 0 put -r tree/a /tree
  fs 0 put "tree/$odd_name" /tree
  fs 0 put first/gone/file /removed
  stop disk
  fs 0 rm /removed
  crash namenode
  tar --owner=0 --group=0 --numeric-owner -czf "$archive" names blocks
}

unpack() {
  rm -rf names blocks fetched
  tar --no-same-owner -xzf "$1"
}

# reads_and_writes ARCHIVE
reads_and_writes() {
  unpack "$1"
  start_both
  await df_matches '"blocks": 4, "datanodes"'
  fs 0 fsck --verify
  fs 0 put tree/a/b/numbers /new
  stop namenode
  stop disk

  start_both
  fs 0 get -r /tree fetched
  same tree fetched
  fs 0 cat /new
  [[ $out == "$(seq 3000)" ]] || fail "a new file in an old store came back changed"
  stop namenode
  stop disk
}

# expect_divergence: starts both, and leaves them stopped. Even a removal deletes no block.
expect_divergence() {
  local before
  before=$(find blocks/blocks -type f | sort)
  start_namenode --data-dir names
  fs 0 rm -r /tree
  start_datanode disk --capacity 64MiB --data-dir blocks
  await grep -q 'older copy' disk.log
  stop namenode
  stop disk
  [[ $(find blocks/blocks -type f | sort) == "$before" ]] || fail "a block was deleted"
}

# A further start of format 1 would have numbered its blocks from 2^41 on.
older_copy_of_format_1_deletes_nothing() {
  unpack "$here/store-1.tar.gz"
  echo later >blocks/blocks/0/$(((1 << 41) + 100))-6
  expect_divergence
}

second_migration_of_a_copy_deletes_nothing() {
  unpack "$here/store-1.tar.gz"
  start_both
  stop namenode
  stop disk
  rm -r names
  tar --no-same-owner -xzf "$here/store-1.tar.gz" names
  expect_divergence
}

make_expected_tree
if [[ -n $archive ]]; then
  write_archive
else
  for stored in "$here"/store-*.tar.gz; do reads_and_writes "$stored"; done
  run_tests older_copy_of_format_1_deletes_nothing second_migration_of_a_copy_deletes_nothing
fi
