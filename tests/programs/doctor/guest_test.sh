#!/usr/bin/env bash
# Breaks the Soft-RoCE guest's RDMA in one way after another, checks what `darpc doctor` says, and
# mends it with the doctor's own cures. It remakes the devices and reserves memory, so run it last.
#
#   tools/softroce-run tests/programs/doctor/guest_test.sh BIN_DIR
set -euo pipefail
[[ $# -eq 1 ]] || { echo "usage: $0 BIN_DIR" >&2; exit 2; }
[[ -e /job/script && -e /modules/order ]] || { echo "$0 is for the guest alone" >&2; exit 2; }
[[ -n ${DOCTOR_TEST_ISOLATED:-} ]] || DOCTOR_TEST_ISOLATED=1 exec unshare --mount "$0" "$@"
bin=$1
# shellcheck source=tests/programs/doctor/common.sh
source "$(dirname "$0")/common.sh"

# Where an unprivileged user can run them.
chmod 755 "$scratch"
cp "$bin"/{darpc,namenode-rpc} "$scratch"
bin=$scratch
nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
export DARPC_TIMEOUT=30s

# The guest keeps its modules where modprobe does not look.
modprobe() { insmod "/modules/${*: -1}.ko"; }

# The kernel updates a port's addresses a little after its interface's.
await_gid() { until grep -qs "ffff:$2" "/sys/class/infiniband/$1/ports/1/gids/"*; do sleep 0.05; done; }
await_no_gid() { while grep -qs "ffff:$2" "/sys/class/infiniband/$1/ports/1/gids/"*; do sleep 0.05; done; }

healthy() {
  finds
  has 'rdma at 192.0.2.1 (rxe0 port 1): ok'
  has 'rdma at 198.51.100.1 (rxe1 port 1): ok'
}

healthy_guest_has_no_findings() {
  doctor 0
  healthy
  has $'rxe0, on no particular NUMA node\n    port 1: active, RoCE on Ethernet'
  has 'net1: 198.51.100.1'
  has 'locked-memory limit: none'
  has $'Findings\n  none'
}

loopback_is_cured_by_the_ports_address() {
  start_server rdma://192.0.2.1:0 --allow-anonymous
  doctor 1 "rdma://127.0.0.1:$port,rdma://198.51.100.1:$port"
  finds 'error [loopback]' 'error [nobody-listening]'
  cure loopback
  has "takes rdma, to 192.0.2.1:$port"
  has 'finds it serving'
  doctor 0 "rdma://192.0.2.1:$port" --traffic-class 106
  has "to 192.0.2.1:$port, with traffic class 106 (DSCP 26)"
  stop_server
}

hidden_provider_is_found() {
  mount -t tmpfs none /etc/libibverbs.d
  doctor 1
  umount /etc/libibverbs.d
  finds 'error [no-provider]'
  has 'for rxe0, rxe1'
  has '$ apt-get install ibverbs-providers'
}

container_without_devices_or_network_is_told_of_both() {
  mount -t tmpfs none /dev/infiniband
  under=(unshare --net bash -c 'ip link set lo up && ip link add net0 up type dummy && exec "$@"' -)
  doctor 1
  under=()
  finds 'error [no-device-file]' 'error [no-interface]' 'error [no-interface]'
  has '--device /dev/infiniband'
  has '--network host'
  cure no-device-file # The next test's self-calls go through these files.
}

unprivileged_user_needs_permission_and_locked_memory() {
  chmod 600 /dev/infiniband/*
  under=("${nobody[@]}")
  ulimit -S -l 64
  doctor 1
  finds 'error [no-permission]' 'warning [low-limit]'
  has '$ sudo chmod'
  has '$ ulimit -l unlimited'
  cure no-permission
  ulimit -l 64
  doctor 1
  finds 'warning [low-limit]' 'error [self-call]' 'error [self-call]'
  has 'cure: raise the locked-memory limit'
  cure low-limit
  doctor 0
  healthy
  under=()
  umount /dev/infiniband
}

device_cgroup_is_told_from_file_modes() {
  local cgroup=/tmp/doctor-cgroup
  mkdir $cgroup
  mount -t cgroup -o devices none $cgroup
  mkdir $cgroup/closed
  echo "c $(</sys/class/infiniband_verbs/uverbs1/dev) rw" >$cgroup/closed/devices.deny
  under=(bash -c "echo 0 >$cgroup/closed/tasks && exec \"\$@\"" -)
  doctor 0
  under=()
  finds 'warning [no-permission]'
  has 'a device cgroup forbids it'
  rmdir $cgroup/closed
  umount $cgroup
  rmdir $cgroup
}

unusable_ports_are_errors_only_if_none_is_left() {
  ip link set net0 down
  ip address delete 198.51.100.1/24 dev net1
  await_no_gid rxe1 c633:6401
  rmmod rdma_ucm
  doctor 1
  finds 'error [no-module]' 'error [port-down]' 'error [no-ip-address]'
  has 'port 1: down'
  cure no-module
  cure port-down
  await_gid rxe0 c000:0201
  doctor 0
  finds 'warning [no-ip-address]'
  has 'rdma at 192.0.2.1 (rxe0 port 1): ok'
  cure no-ip-address 's|ADDRESS/PREFIX|198.51.100.1/24|'
}

soft_roce_and_huge_pages_can_be_added() {
  rdma link delete rxe0
  rdma link delete rxe1
  echo never >/sys/kernel/mm/transparent_hugepage/enabled
  doctor 0
  finds 'warning [no-device]'
  cure no-device
  cure no-huge-pages >/dev/null
  rdma link add rxe1 type rxe netdev net1
  doctor 0
  healthy
  has $'Findings\n  none'
}

healthy_guest_has_no_findings
loopback_is_cured_by_the_ports_address
hidden_provider_is_found
container_without_devices_or_network_is_told_of_both
unprivileged_user_needs_permission_and_locked_memory
device_cgroup_is_told_from_file_modes
unusable_ports_are_errors_only_if_none_is_left
soft_roce_and_huge_pages_can_be_added
echo "doctor in the guest: passed"
