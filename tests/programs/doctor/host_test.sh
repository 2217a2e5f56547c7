#!/usr/bin/env bash
# Causes each fault that takes no RDMA device, and checks what `darpc doctor` says of it. It runs in
# namespaces of its own, which show it no device and no other host.
#
#   host_test.sh BIN_DIR
set -euo pipefail
[[ $# -eq 1 ]] || { echo "usage: $0 BIN_DIR" >&2; exit 2; }
bin=$1

if [[ -z ${DOCTOR_TEST_ISOLATED:-} ]]; then
  isolate=(unshare --map-root-user --mount --net)
  "${isolate[@]}" true || { echo "skipped: this user may not make namespaces" >&2; exit 77; }
  DOCTOR_TEST_ISOLATED=1 exec "${isolate[@]}" "$0" "$@"
fi
PATH=$PATH:/usr/sbin
# shellcheck source=tests/programs/doctor/common.sh
source "$(dirname "$0")/common.sh"
mount -t tmpfs none /sys/class
mount -t tmpfs none /sys/kernel/mm
[[ ! -d /dev/infiniband ]] || mount -t tmpfs none /dev/infiniband
mkdir /sys/kernel/mm/transparent_hugepage
modes=/sys/kernel/mm/transparent_hugepage/enabled
echo 'always [madvise] never' >$modes

loopback_interface_down_fails_the_self_call() {
  doctor 1
  has 'tcp at 127.0.0.1: failed'
  has 'error [self-call]: a call to itself failed on tcp'
  [[ $err == *'errors: self-call'* ]] || fail "stderr does not name the error: $err"
  cure self-call
}

no_device_is_only_a_warning() {
  doctor 0
  finds 'warning [no-device]'
  has 'rdma link add rxe0 type rxe netdev'
  has $'shm at 127.0.0.1: ok\n  tcp at 127.0.0.1: ok\n  rdma: no usable device'
  has 'NUMA node'
  has 'transparent: madvise'
  lacks no-huge-pages
}

low_limit_is_shown_with_the_budget() {
  under=(prlimit --memlock=65536)
  doctor 0
  under=()
  has "locked-memory limit: 64 KiB; darpc's budget: 60 KiB"
  has 'note [low-limit]'
  has '$ prlimit --pid $$ --memlock=unlimited'
}

lack_of_huge_pages_is_noted() {
  echo 'always madvise [never]' >$modes
  doctor 0
  has 'note [no-huge-pages]'
  has 'echo madvise >/sys/kernel/mm/transparent_hugepage/enabled'
}

wrong_usage_prints_no_report() {
  doctor 2 no-port
  [[ -z $out && $err == *HOST:PORT* ]] || fail "expected only the address's form: $out $err"
  doctor 2 127.0.0.1:1,
  doctor 2 --timeout 2h
}

loopback_takes_shm_and_never_rdma() {
  start_server 127.0.0.1:0
  doctor 0 "127.0.0.1:$port"
  has 'takes shm, to 127.0.0.1'
  has 'finds it serving'
  has 'note [loopback]'
  doctor 0 "tcp://127.0.0.1:$port"
  has 'the address names its transport'
  finds 'warning [no-device]'
  doctor 1 "rdma://localhost:$port"
  finds 'warning [no-device]' 'error [loopback]'
}

working_address_hides_no_dead_one() {
  doctor 1 "127.0.0.1:$port, 127.0.0.1:1"
  has 'takes shm'
  has $'A client of 127.0.0.1:1\n  cannot connect'
  finds 'warning [no-device]' 'error [nobody-listening]'
}

stopped_server_gives_no_answer() {
  kill -STOP "$server"
  doctor 1 --timeout 300ms "127.0.0.1:$port"
  kill -CONT "$server"
  finds 'warning [no-device]' 'error [no-answer]'
  stop_server
}

fall_back_to_tcp_is_explained() {
  ip address add 192.0.2.1/32 dev lo
  echo 'the right secret' >"$scratch/right"
  start_server tcp://192.0.2.1:0 --key-file "$scratch/right"
  doctor 0 --key-file "$scratch/right" "192.0.2.1:$port"
  has "takes tcp, to 192.0.2.1:$port"
  has 'passes over shm: nobody is listening'
  has '; rdma: no RDMA device'
  finds 'warning [no-device]' 'warning [slow-transport]'
  lacks '[loopback]'
}

wrong_key_is_told_from_none() {
  echo 'a wrong secret' >"$scratch/wrong"
  doctor 1 --key-file "$scratch/wrong" "tcp://192.0.2.1:$port"
  finds 'warning [no-device]' 'error [wrong-key]'
  lacks 'a wrong secret'
  doctor 1 "tcp://192.0.2.1:$port"
  finds 'warning [no-device]' 'error [no-key]'
  cure no-key "s|FILE|$scratch/right|"
  has 'finds it serving'
  stop_server
}

metadata_goes_with_the_call() {
  start_program darpc_test_zoo shm://127.0.0.1:0 tenants
  doctor 1 "shm://127.0.0.1:$port"
  finds 'warning [no-device]' 'error [call-failed]'
  doctor 0 "shm://127.0.0.1:$port" --metadata tenant=a
  has 'finds it serving'
  stop_server || true # It dies of the signal.
}

unreachable_addresses_name_their_cause() {
  doctor 1 rdma://192.0.2.1:1,tcp://198.51.100.1:1,nowhere.invalid:1
  finds 'warning [no-device]' 'error [no-rdma-route]' 'error [no-route]' 'error [unknown-host]'
}

stuck_sysfs_does_not_hang_it() {
  rm $modes
  mkfifo $modes
  doctor 1 --timeout 1s
  finds 'error [stuck]'
}

loopback_interface_down_fails_the_self_call
no_device_is_only_a_warning
low_limit_is_shown_with_the_budget
lack_of_huge_pages_is_noted
wrong_usage_prints_no_report
loopback_takes_shm_and_never_rdma
working_address_hides_no_dead_one
stopped_server_gives_no_answer
fall_back_to_tcp_is_explained
wrong_key_is_told_from_none
metadata_goes_with_the_call
unreachable_addresses_name_their_cause
stuck_sysfs_does_not_hang_it
echo "doctor on a host: passed"
