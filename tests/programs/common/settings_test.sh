#!/usr/bin/env bash
# Settings, key files and the guard on listening, in the built programs.
#
#   settings_test.sh BIN_DIR
set -euo pipefail
self=$(realpath "$0")
# shellcheck source=tests/programs/common/harness.sh
source "${self%/*}/harness.sh"

old=an-old-secret-of-enough-bytes
new=a-new-secret-of-enough-bytes
echo "$old" >old.key
printf '%s' "$new" >new.key
printf '# rotation\nold: %s\nnew: %s\n' "$old" "$new" >'both #2.key'
echo 'a-secret-that-no-server-has' >wrong.key

fs() { run "$1" darpc-fs --namenode "$address" "${@:2}"; }

server_takes_every_key_and_client_the_first() {
  local scheme
  printf '\xef\xbb\xbf; saved on Windows\r\nKey_File = "both #2.key" \r\npolling=blocking' >a.conf
  for scheme in shm tcp; do
    DARPC_LISTEN=$scheme://127.0.0.1:0 start_server namenode-rpc --in-memory --config a.conf
    has "$address" "$scheme://"
    fs 0 --key-file old.key mkdir /made
    fs 0 ls --key-file new.key
    has "$out" made
    [[ -z $err ]] || fail "a good key file drew: $err"
    fs 0 --key-file <(cat new.key <(echo; echo -n 'other: ') wrong.key) ls
    fs 1 --key-file <(cat wrong.key <(echo -n 'other: ') new.key) ls
    has "$err" UNAUTHENTICATED
    fs 1 ls
    has "$err" UNAUTHENTICATED
    stop_server
  done
}

flag_beats_variable_beats_file() {
  start_server namenode-rpc --in-memory --listen 127.0.0.1:0 --key-file new.key
  printf 'namenode = %s\nkey-file = wrong.key\n' "$address" >b.conf
  run 1 darpc-fs --config b.conf ls
  has "$err" UNAUTHENTICATED
  DARPC_KEY_FILE=new.key run 0 darpc-fs mkdir --config b.conf -p /with/parents
  DARPC_KEY_FILE=wrong.key DARPC_CONFIG=b.conf run 0 darpc-fs --key-file new.key ls /with
  has "$out" parents
}

switches_of_a_command_count_only_as_flags() {
  local -x DARPC_KEY_FILE=new.key
  DARPC_RECURSIVE=1 fs 1 rm /with
  has "$err" 'it is not empty'
  has "$err" 'ignoring DARPC_RECURSIVE: --recursive counts only as a flag'
  fs 1 rm /with --config - <<<$'recursive\n[rm]\nrecursive = yes'
  matches "$err" 'ignoring "-" line 3: --recursive.*ignoring "-" line 1: --recursive'
  DARPC_RECURSIVE=1 DARPC_JSON=1 fs 0 stat /with/parents
  [[ $out == \[* && -z $err ]] || fail "a program's switch and another command's gave: $out $err"
  DARPC_JSON=1 run 0 darpc stats "$address"
  [[ $out != \{* ]] || fail "darpc stats took its switch from a variable"
}

files_must_be_utf8_and_secrets_are_not_rewritten() {
  printf '\xef\xbb\xbf%s\r\n' "$new" >windows.key
  printf 'namenode = %s\r\nkey_file = ~/windows.key\r\n' "$address" >c.conf
  HOME=$scratch run 0 darpc-fs --config c.conf ls
  has "$out" with
  run 2 darpc-fs --config <(iconv -t UTF-16 c.conf) ls
  has "$err" 'line 1 is not UTF-8; save the file as UTF-8'
  fs 2 --key-file <(iconv -t UTF-16LE new.key) ls
  has "$err" 'line 1 is not UTF-8; save the file as UTF-8'
  fs 2 --key-file <(printf '# pasted\n%s\xc2\xa0\n' "$new") ls
  has "$err" 'line 2 has a no-break space (U+00A0)'
  lacks "$err" "$new"
}

weak_key_files_draw_warnings_that_keep_the_secret() {
  install -m 644 new.key public.key
  fs 0 --key-file public.key ls
  has "$err" 'other users can read the key file "public.key"; chmod 600'
  lacks "$err" "$new"
  fs 1 --key-file - ls <<<hunter2
  has "$err" 'fewer than 16 bytes'
  lacks "$err" hunter2
}

misspelt_variable_is_named_and_a_strange_one_is_ignored() {
  DARPC_KEYFILE=new.key fs 2 ls
  has "$err" 'unknown variable DARPC_KEYFILE (did you mean DARPC_KEY_FILE?)'
  DARPC_KEY_FIEL=wrong.key fs 0 --key-file new.key ls
  has "$err" 'ignoring the unknown variable DARPC_KEY_FIEL (did you mean DARPC_KEY_FILE?)'
  DARPC_TEST_SEED=1 DARPC_VERSION=1 DARPC_LISTEN=x fs 0 --key-file new.key ls
  [[ $out == with && -z $err ]] || fail "the variables of others gave: $out $err"
  stop_server
}

bad_settings_exit_with_2_and_name_their_source() {
  printf '# first\nlisen = 127.0.0.1:0\n' >d.conf
  run 2 namenode-rpc --config d.conf
  has "$err" '"d.conf" line 2: unknown setting "lisen" (did you mean listen?)'
  echo 'listen = no-port' >d.conf
  run 2 namenode-rpc --in-memory --config d.conf
  has "$err" '(listen comes from "d.conf" line 1)'
  DARPC_CONFIG=absent.conf run 2 namenode-rpc
  has "$err" 'DARPC_CONFIG: cannot read "absent.conf": No such file'
  DARPC_CONFIG=absent.conf run 0 darpc-bench server --help
  DARPC_SIZE=99999999999g run 2 darpc-bench latency
  has "$err" 'DARPC_SIZE: --size: "99999999999g" is too large'
  run 2 namenode-rpc --config - <<<'key_file = absent.key'
  has "$err" 'line 1: --key-file: cannot read "absent.key"'
  run 2 namenode-rpc --key-file /dev/null
  has "$err" '"/dev/null"'
  run 2 namenode-rpc --key-file - <<<$'raw \x01\x02\xf7 bytes, not text'
  has "$err" 'head -c 32 /dev/urandom | base64'
}

# refuses_storage PROBLEM ARG...: of the server in `command`.
refuses_storage() {
  run 2 "${command[@]}" "${@:2}"
  has "$err" "$1; give either --data-dir DIR"
  has "$err" 'or --in-memory'
}

server_needs_exactly_one_of_disk_and_memory() {
  local line command both='both disk and memory are chosen' empty='path is empty'
  echo 'data-dir = stored' >disk.conf
  echo 'in-memory' >memory.conf
  for line in namenode-rpc 'datanode-rpc --capacity 1m --namenode shm://127.0.0.1:1'; do
    read -ra command <<<"$line --listen shm://127.0.0.1:0"
    refuses_storage 'no storage is chosen'
    DARPC_DATA_DIR='' DARPC_IN_MEMORY=no refuses_storage 'no storage is chosen'
    refuses_storage "$empty" --data-dir ''
    refuses_storage "$empty" --data-dir=
    refuses_storage "$empty" --data-dir --allow-anonymous
    refuses_storage "$empty" --config - --in-memory <<<'data-dir ='
    refuses_storage "$both" --data-dir stored --in-memory
    refuses_storage "$both" --config memory.conf --data-dir stored
    refuses_storage "$both" --config disk.conf --in-memory
    has "$err" '(data-dir comes from "disk.conf" line 1)'
    DARPC_DATA_DIR=stored refuses_storage "$both" --in-memory
    DARPC_DATA_DIR=stored refuses_storage "$both" --config memory.conf
    DARPC_IN_MEMORY=1 refuses_storage "$both" --data-dir stored
    DARPC_IN_MEMORY=1 refuses_storage "$both" --config disk.conf
  done
  [[ ! -e stored ]] || fail "a server that refused to start made its directory"
  DARPC_DATA_DIR='' DARPC_IN_MEMORY=yes start_server namenode-rpc --listen 127.0.0.1:0
  stop_server
  start_server namenode-rpc --listen 127.0.0.1:0 --config disk.conf
  stop_server
  [[ -d stored ]] || fail "the server ignored the directory in its config file"
}

one_file_serves_every_command_of_a_program() {
  printf 'size = 1.5 KB\nseconds = 0.05\npolling = blocking\n[throughput]\ndepth = 3\n' >e.conf
  run 0 darpc-bench throughput --config e.conf --json
  has "$out" '"size": 1536, "depth": 3,'
  run 0 darpc-bench latency --config e.conf --json
  has "$out" '"size": 1536, "depth": 1,'
}

# Run only in a network namespace that has nothing but loopback, so nobody can reach the wildcard.
open_server_is_refused_beyond_loopback() {
  local listen
  ip link set lo up
  for listen in 0.0.0.0:0 'tcp://[::]:0' 0:0 rdma://192.0.2.1:0; do
    run 2 namenode-rpc --in-memory --listen "$listen"
    has "$err" 'give --key-file FILE, or --allow-anonymous'
  done
  DARPC_ALLOW_ANONYMOUS=false run 2 namenode-rpc --in-memory --listen 0.0.0.0:0
  DARPC_ALLOW_ANONYMOUS=true run 2 darpc-bench server --listen 0.0.0.0:0
  has "$err" 'refusing to listen on "0.0.0.0:0"'
  run 2 namenode-rpc --in-memory --listen no-port
  has "$err" 'HOST:PORT'

  start_server namenode-rpc --in-memory --listen 0.0.0.0:0 --allow-anonymous
  run 0 darpc-fs --namenode "tcp://127.0.0.1:${address##*:}" ls
  stop_server
  start_server namenode-rpc --in-memory --listen 0.0.0.0:0 --key-file new.key
  stop_server
  for listen in localhost:0 shm://0.0.0.0:0; do
    start_server namenode-rpc --in-memory --listen "$listen"
    stop_server
  done
  ip address add 192.0.2.1/32 dev lo
  run 0 darpc-bench latency --listen tcp://192.0.2.1:0 --seconds 0.05
}

if [[ -n ${DARPC_TEST_IN_NAMESPACE:-} ]]; then
  run_tests open_server_is_refused_beyond_loopback
  exit
fi
run_tests server_takes_every_key_and_client_the_first flag_beats_variable_beats_file \
  switches_of_a_command_count_only_as_flags \
  files_must_be_utf8_and_secrets_are_not_rewritten \
  weak_key_files_draw_warnings_that_keep_the_secret \
  misspelt_variable_is_named_and_a_strange_one_is_ignored \
  server_needs_exactly_one_of_disk_and_memory \
  bad_settings_exit_with_2_and_name_their_source one_file_serves_every_command_of_a_program
DARPC_TEST_IN_NAMESPACE=1 PATH=$PATH:/usr/sbin unshare --map-root-user --net "$self" "$bin"
