#!/usr/bin/env bash
# Packs a build as a .deb, and uses what is in it.
#
#   deb_test.sh BUILD_DIR
set -euo pipefail
# shellcheck source=tests/project/package/common.sh
source "$(dirname "$0")/common.sh"

command -v dpkg-shlibdeps >/dev/null || exit 77

package_names_what_it_needs() {
  local package depends
  (umask 022 && cpack --config "$build_dir/CPackConfig.cmake" -B "$scratch" \
    -D CPACK_DEBIAN_COMPRESSION_TYPE=gzip >cpack.log)
  depends=$(dpkg-deb --field darpc_*.deb Depends)
  for package in ibverbs-providers libibverbs1 librdmacm1 librocksdb libssl3 libprotobuf-dev \
    protobuf-compiler; do
    has "$depends" "$package"
  done
  lacks "$depends" gtest
  dpkg-deb --extract darpc_*.deb unpacked
  bin=$scratch/unpacked/usr/bin
}

reference_example_builds_and_runs() { works_by_find_package project "$scratch/unpacked/usr"; }

# start_unit NAME: with the command and the settings that systemd would give it, on a free port.
start_unit() {
  local unit=unpacked/usr/lib/systemd/system/$1.service settings
  mapfile -t settings < <(sed -n "s|%S|$scratch|; s/^Environment=//p" "$unit")
  mkdir "$(sed -n 's/^StateDirectory=//p' "$unit")"
  local -x "${settings[@]}" DARPC_LISTEN=127.0.0.1:0
  start_server "$(sed -n 's/^ExecStart=//p' "$unit")"
}

units_store_and_fetch_a_file() {
  start_unit namenode-rpc
  export DARPC_NAMENODE=$address
  start_unit datanode-rpc
  run 0 darpc-fs put "$root/README.md" /readme
  run 0 darpc-fs get /readme readme
  cmp "$root/README.md" readme
  [[ -d namenode-rpc/rocksdb && -d datanode-rpc/blocks ]] || fail "the state is not where systemd keeps it"
  run 0 darpc health "$DARPC_NAMENODE"
}

run_tests package_names_what_it_needs reference_example_builds_and_runs units_store_and_fetch_a_file
