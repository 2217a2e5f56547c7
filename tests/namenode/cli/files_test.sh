#!/usr/bin/env bash
# What darpc-fs makes of its arguments and of local files, and what it prints.
#
#   files_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
# shellcheck source=tests/namenode/cli/cluster.sh
source "$(dirname "$0")/cluster.sh"

echo 'a short file' >short

wrong_usage_exits_with_2() {
  fs 2 mv /only
  fs 2 put --class tape short /short
  has "$err" tape
  fs 2 bench sideways
  has "$err" random-read
}

json_is_whole_whatever_fails_and_keeps_every_byte() {
  local rest='"id": [0-9]+, "size": 0, "entries": 0, "modified_ns": [0-9]+}'
  fs 1 --json mkdir /j /j
  matches "$out" '^\[.  \{"path": "/j", "name": "j", "type": "directory", '"$rest"'.\]$'
  fs 0 touch --json $'/j/"é\n' $'/j/\xff'
  has "$out" '"name": "\"\u00e9\n", "type": "file"'
  fs 0 ls --json /j
  has "$out" '"name": "\ufffd", "name_base64": "/w==", "type": "file"'
  fs 1 stat --json /absent
  printed '[]'
  fs 0 mv --json /j /k
  printed '[' '  {"path": "/j"}' ']'
  fs 0 rm -r --json /k
  printed '[' '  {"path": "/k"}' ']'
}

class_chooses_the_datanode() {
  local class
  for class in memory disk; do
    fs 0 put --class "$class" short "/$class"
    fs 0 locate --json "/$class"
    matches "$out" '"size": 13, .*"offset": 0, "length": 13, .*"class": "'$class'", "live": true'
  done
  fs 0 df
  matches "$out" $'total +128.0 MiB +8.0 KiB +128.0 MiB +2  2 datanodes\n'
  fs 0 ls -l
  matches "$out" '^- +13 [-0-9]+T[:0-9]+Z disk.- +13 .* memory$'
}

streams_are_read_and_written() {
  fs 0 put - /piped < <(echo from a pipe)
  fs 1 cat /piped /absent / /disk
  printed 'from a pipe' 'a short file'
  has "$err" '"/absent"'
  fs 0 get /memory -
  printed 'a short file'
  echo before >appended
  fs 0 get /memory /dev/fd/7 7>>appended
  [[ $(<appended) == $'before\na short file' ]] || fail "a descriptor's file was replaced"
  fs 1 get /disk /dev/full
  has "$err" 'No space left'
  fs 1 put - / </dev/null
  has "$err" 'it has no name'
}

put_and_get_replace_a_file() {
  echo older >back && chmod 640 back
  fs 0 put short /piped
  fs 0 get --json /piped back
  printed '{"files": 1, "directories": 0, "bytes": 13, "errors": 0}'
  same short back
  [[ $(stat -c %a back) == 640 ]] || fail "the permissions changed"
}

get_keeps_the_group_and_acl_of_a_file_that_it_replaces() {
  local group before
  group=$(id -G | awk '{print $NF}')
  ((EUID != 0)) || group=12345
  chgrp "$group" back
  setfacl -m "group::-,user:$EUID:r" back
  before=$(getfacl -n back)
  fs 0 get /piped back
  [[ $(getfacl -n back) == "$before" ]] || fail "'$before' became '$(getfacl -n back)'"
}

# traced_get ARG...: sets `out` to the calls that sync or name something, with their descriptors' paths.
traced_get() {
  ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 strace -qq -f -y -o trace \
    -e trace=fsync,linkat,renameat,renameat2 -e signal=none \
    "$bin/darpc-fs" --namenode "${address_of[namenode]}" get "$@"
  out=$(<trace)
}

get_syncs_a_file_before_naming_it_and_then_its_directories() {
  mkdir synced
  traced_get /piped synced
  matches "$out" 'fsync\([0-9]+<[^>]*/synced/.*"piped".*fsync\([0-9]+<[^>]*/synced>'
  fs 0 mkdir -p /outer/inner
  fs 0 put short /outer/inner
  traced_get -r /outer synced
  matches "$out" 'fsync\([0-9]+<[^>]*/inner/.*"short".*/synced>.*/outer>.*/inner>'
}

# A bind mount gives two paths one directory, as a file system that ignores case would.
get_replaces_no_file_that_it_has_just_written() {
  local status=0
  mkdir -p twice/{a,b} merged/twice/{a,b}
  echo first >twice/a/name
  echo second >twice/b/name
  fs 0 put -r twice /twice
  unshare --map-root-user --mount sh -c 'mount --bind merged/twice/a merged/twice/b && exec "$@"' \
    sh "$bin/darpc-fs" --namenode "${address_of[namenode]}" --json get -r /twice merged \
    >report 2>err || status=$?
  has "$status $(<report)" '1 {"files": 1,'
  has "$(<err)" 'this command has just written another file there'
}

tree_keeps_odd_names_and_empty_things() {
  mkdir -p tree/{empty,deep/er} into
  touch tree/nothing
  for name in -r ' ' ... $'new\nline' $'\xff' "$(printf '%0255d' 0)"; do
    echo "$name" >"tree/deep/er/$name"
  done
  ln -s ../short tree/link
  fs 1 put tree /tree
  has "$err" 'use put -r'
  fs 0 put -rL --json tree /tree
  matches "$out" '"files": 8, "directories": 4, "bytes": [0-9]+, "errors": 0'
  fs 1 get /tree into
  has "$err" 'use get -r'
  fs 0 get -r /tree into
  same tree into/tree
}

put_names_what_it_cannot_store_and_stores_the_rest() {
  mkdir odd
  mkfifo odd/pipe
  ln -s nowhere odd/dangling
  ln -s . odd/loop
  cp short odd/whole
  fs 1 put -rL --json odd /odd
  printed '{"files": 1, "directories": 1, "bytes": 13, "errors": 3}'
  matches "$err" 'dangling.*link to nothing.*loop.*leads back.*pipe.*a pipe'
}

put_follows_only_the_link_that_is_named() {
  mkdir -p private public
  echo secret >private/file
  cp short public/whole
  ln -s ../private/file public/file
  ln -s ../private public/directory
  ln -s public named
  fs 1 put -r named /public
  matches "$err" '"named/directory": it is a symbolic link.*"named/file": it is a symbolic link.*-rL'
  fs 0 ls /public
  printed whole
  fs 0 put public/file /public
  fs 0 cat /public/file
  printed secret
}

# A stopped datanode holds up the first 16 files, and with them the walk, while the tree changes.
put_follows_no_link_that_appears_meanwhile() {
  local client
  mkdir -p changing/inner decoy
  echo harmless | tee changing/inner/{10..49} >/dev/null
  echo secret | tee decoy/{10..49} >/dev/null
  kill -STOP "${pid_of[memory]}"
  "$bin/darpc-fs" --namenode "${address_of[namenode]}" --timeout 1m put -r --class memory \
    changing /changing 2>client.log &
  client=$!
  await df_matches '"leases": 16,'
  ln -sf "$PWD/decoy/26" changing/inner/26
  mv changing/inner moved
  ln -s ../decoy changing/inner
  kill -CONT "${pid_of[memory]}"
  ends_with 1 "$client"
  fs 1 cat /changing/inner/{10..49}
  has "$out" harmless
  lacks "$out" secret
}

get_follows_no_link_out_of_its_target() {
  mkdir -p outside linked/tree
  echo precious >outside/file
  ln -s ../../outside linked/tree/deep
  ln -s ../../outside/file linked/tree/link
  ln outside/file linked/tree/nothing
  fs 1 get -r /tree linked
  matches "$err" 'linked/tree/deep": it is a symbolic link'
  matches "$err" 'linked/tree/link": it is a symbolic link'
  [[ $(ls -A outside) == file && $(<outside/file) == precious ]] || fail "it wrote outside"
  [[ -d linked/tree/empty && ! -s linked/tree/nothing ]] || fail "it left out the rest"
}

file_that_does_not_fit_leaves_no_node() {
  truncate -s 100M huge
  fs 1 put --class memory huge /huge
  has "$err" 'no room'
  fs 1 stat /huge
}

put_without_a_datanode_says_so() {
  stop memory
  fs 1 put --class memory short /short
  has "$err" 'no memory datanode is in service'
}

start_cluster
run_tests wrong_usage_exits_with_2 json_is_whole_whatever_fails_and_keeps_every_byte \
  class_chooses_the_datanode streams_are_read_and_written put_and_get_replace_a_file \
  get_keeps_the_group_and_acl_of_a_file_that_it_replaces \
  get_syncs_a_file_before_naming_it_and_then_its_directories \
  get_replaces_no_file_that_it_has_just_written \
  tree_keeps_odd_names_and_empty_things put_names_what_it_cannot_store_and_stores_the_rest \
  put_follows_only_the_link_that_is_named put_follows_no_link_that_appears_meanwhile \
  get_follows_no_link_out_of_its_target file_that_does_not_fit_leaves_no_node \
  put_without_a_datanode_says_so
stop disk
stop namenode
