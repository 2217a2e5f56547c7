#!/usr/bin/env bash
# An operator who starts the NameNode on the wrong directory, or goes back to a copy on purpose.
#
#   discard_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
# shellcheck source=tests/namenode/cli/cluster.sh
source "$(dirname "$0")/cluster.sh"

echo 'a short file' >short
umask 0

switch_to() {
  stop namenode
  start_namenode --data-dir "$1"
}

await_divergence() { await df_matches "\"divergence\": \"$1\".*\"divergence\": \"$1\""; }

put_on_both() {
  fs 0 put short "$1.disk"
  fs 0 put --class memory short "$1.memory"
}

is_whole() {
  fs 0 cat "$1.disk" "$1.memory"
  printed 'a short file' 'a short file'
}

new_directories_are_for_their_owner_alone() {
  put_on_both /old
  switch_to names
  out=$(find names blocks -perm /077)
  printed ''
}

start_on_an_older_copy_destroys_nothing() {
  stop namenode
  cp -r names copy
  start_namenode --data-dir names
  await_datanodes
  put_on_both /new
  switch_to copy
  await_divergence history
  await grep -q 'older copy.*darpc-fs discard' disk.log
  grep -q 'older copy.*darpc-fs discard' namenode.log || fail "the NameNode logged nothing"
  run 1 darpc health "${address_of[memory]}"
  has "$out$err" 'older copy'
  is_whole /old
  switch_to names
  await_datanodes
  is_whole /new
  fs 0 discard
  printed 'there is nothing to discard'
}

discard_tells_how_much_and_needs_a_confirmation() {
  switch_to copy
  await_divergence history
  fs 1 discard <<<yes
  matches "$out" "1 +4.0 KiB  ${address_of[disk]} .*older copy"
  matches "$out" '2 +8.0 KiB  in all'
  has "$err" --yes
  fs 1 discard --yes nonsense
  has "$err" '"nonsense"'
  fs 0 discard --yes --json "${address_of[disk]}"
  has "$out" '"blocks": 1, "bytes": 4096, "discarded": true'
  df_matches '"divergence": "history"' || fail "the memory datanode was not spared"
  fs 0 discard --yes
  fs 0 fsck --verify
  printed 'checked 2 files and 2 blocks: nothing is wrong'
  await grep -q 'deleted 1 block .* discarded' disk.log
}

crash_leaves_orphans_that_only_discard_deletes() {
  mkfifo feed
  "$bin/darpc-fs" --namenode "${address_of[namenode]}" put feed /cut-off 2>client.log &
  local client=$!
  exec 4>feed
  noise 5000000 >&4
  await compgen -G 'blocks/blocks/*/*-4202496' >/dev/null
  crash namenode
  exec 4>&-
  ends_with 1 "$client"
  start_namenode --data-dir copy
  await_datanodes
  await grep -q 'it keeps 1 block.*space of removed files.*darpc-fs discard' disk.log
  fs 0 df
  matches "$out" '1 block \(4.0 MiB\) that no file has.*space of removed files.*darpc-fs discard'
  fs 0 rm /old.disk
  fs 0 df
  has "$out" '2 blocks (4.0 MiB) that no file has'
  fs 0 discard --yes
  fs 0 fsck
  has "$out" 'nothing is wrong'
}

divergence_without_blocks_to_discard_does_not_blame_the_store() {
  put_on_both /old
  stop namenode
  cp -r copy twin
  start_namenode --data-dir twin
  await_datanodes
  put_on_both /twin
  fs 0 rm /twin.disk /twin.memory
  await df_matches '"blocks": 2, "datanodes"'
  switch_to copy
  await_divergence history
  await grep -q 'another copy.*no block to delete' disk.log
  fs 0 df
  matches "$out" 'another copy.*no block to delete'
  fs 0 discard --yes
  matches "$out" '0 B .*has worked for another copy'
  is_whole /old
}

discard_gives_datanodes_to_another_namespace() {
  switch_to mistyped
  await_divergence namespace
  fs 0 discard --yes
  has "$out" 'another namespace'
  put_on_both /first
  is_whole /first
}

start_cluster
run_tests new_directories_are_for_their_owner_alone start_on_an_older_copy_destroys_nothing \
  discard_tells_how_much_and_needs_a_confirmation crash_leaves_orphans_that_only_discard_deletes \
  divergence_without_blocks_to_discard_does_not_blame_the_store \
  discard_gives_datanodes_to_another_namespace
stop_cluster
