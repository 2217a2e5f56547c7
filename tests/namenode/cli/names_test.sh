#!/usr/bin/env bash
# namenode-rpc, and the commands of darpc-fs that need no datanode.
#
#   names_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
# shellcheck source=tests/namenode/cli/cluster.sh
source "$(dirname "$0")/cluster.sh"

help_and_version_go_to_stdout() {
  run 0 darpc-fs --help
  has "$out" $'Example:\n  darpc-fs '
  run 0 namenode-rpc --version
  matches "$out" '^namenode-rpc [0-9]+\.[0-9]+\.[0-9]+$'
}

wrong_usage_exits_with_2() {
  fs 2 frobnicate
  has "$err" '"frobnicate"'
  run 2 darpc-fs --namenode no-port ls
  has "$err" no-port
  run 2 namenode-rpc --listen "$listen" --cores 3-1
  has "$err" '--cores: "3-1"'
}

files_are_made_and_listed() {
  fs 0 mkdir -p /a/b /a/b /c
  fs 0 touch /a/f /a/f '/a/b/two words' /a/b/-é $'/a/b/new\nline' '/a/b/[x,y]'
  fs 0 ls
  printed a c
  fs 0 ls -R /a
  printed /a: b f '' /a/b: -é '[x,y]' $'new\nline' 'two words'
  fs 0 stat /a/f /a/b
  matches "$out" $'^path: /a/f\ntype: file\n.*\n\npath: /a/b\ntype: directory\nid: [0-9]+\nentries: 4\n'
}

one_bad_path_does_not_stop_the_others() {
  fs 1 mkdir /a $'/no\e[2J/x' relative /d
  has "$err" 'cannot make directory "/a": it already exists'
  has "$err" '"/no\x1b[2J" does not exist'
  has "$err" 'invalid path "relative"'
}

mv_and_rm_act_as_on_unix() {
  fs 0 mv /a/f /d /c
  fs 0 mv /c/f /c/g
  fs 1 mv /c /c/d
  has "$err" 'into itself'
  fs 1 rm /a /c/d
  has "$err" 'cannot remove "/a": it is not empty'
  fs 0 rm -r -- /a
  fs 0 ls /c/g / /c
  printed /c/g '' /: c '' /c: g
}

mv_lets_no_source_replace_another() {
  local first
  fs 0 mkdir -p /m/a /m/b /m/d
  fs 0 touch /m/a/x /m/b/x /m/b/y /m/d/y
  fs 0 stat /m/a/x
  first=${out#*$'\n'}
  fs 1 mv /m/absent/y /m/a/x /m/b//x /m/b/y /m/d
  has "$err" 'cannot move "/m/b//x" to "/m/d/x": it would replace "/m/a/x"'
  fs 1 mv /m/b/x /m/d/x /m//d/
  has "$err" 'it would replace "/m/d/x"'
  fs 0 stat /m/d/x
  has "$out" "$first"
  fs 0 ls /m/b /m/d
  printed /m/b: x '' /m/d: x y
  fs 0 rm -r /m
}

wrong_or_missing_key_is_unauthenticated() {
  fs 1 --key-file - ls <<<'the secret of somebody else'
  has "$err" UNAUTHENTICATED
  DARPC_KEY_FILE='' fs 1 ls
  has "$err" UNAUTHENTICATED
}

bench_reports_what_it_measured() {
  fs 0 bench --seconds 0.1 /c/g
  has "$out" "transport: $transport"
  matches "$out" 'stat latency: p50 [0-9.]+ us, p99 [0-9.]+ us \([1-9]'
  matches "$out" 'stat rate: [1-9][0-9]* calls/s'
}

port_in_use_is_a_failure() {
  run 1 namenode-rpc --in-memory --listen "$address"
  has "$err" "${address##*:}"
}

sigterm_drains_and_every_connection_is_logged() {
  local over="over $transport" opened closed
  stop namenode
  [[ $transport != rdma ]] || over+=' \(queue pair [0-9]+\)'
  opened=$(grep -cE "connection [0-9]+ from .+ $over opened on core 0" namenode.log || true)
  closed=$(grep -cE "connection [0-9]+ from .+ $over closed: ." namenode.log || true)
  [[ $opened -gt 0 && $opened -eq $closed ]] || fail "$opened opened, $closed closed"
}

absent_server_is_a_failure() {
  fs 1 ls
  has "$err" "${address##*:}"
  lacks "$err" '[darpc/'
}

pinned_server_drains_on_sigint() {
  unset 'address_of[namenode]'
  start_namenode --in-memory --cores "$(awk '/^Cpus_allowed_list/ {print $2 + 0}' /proc/self/status)"
  fs 0 ls /
  printed ''
  stop namenode INT
}

start_namenode --in-memory
run_tests help_and_version_go_to_stdout wrong_usage_exits_with_2 files_are_made_and_listed \
  one_bad_path_does_not_stop_the_others mv_and_rm_act_as_on_unix bench_reports_what_it_measured \
  mv_lets_no_source_replace_another wrong_or_missing_key_is_unauthenticated port_in_use_is_a_failure \
  sigterm_drains_and_every_connection_is_logged absent_server_is_a_failure \
  pinned_server_drains_on_sigint
