#!/usr/bin/env bash
# darpc against programs that others wrote, in both directions, plain and under TLS.
#
#   interop_test.sh BIN_DIR CASE...
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/programs/common/harness.sh
source "$here/../programs/common/harness.sh" "$1"
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY

"$here/../support/make_certificates.sh" .
protoc -I/usr/share/grpc-proto -I"$here" --include_imports --descriptor_set_out=descriptors \
  grpc/testing/test.proto grpc/health/v1/health.proto status.proto
peer=(/usr/bin/python3 -B "$here/interop_peer.py" descriptors)
tls=(--tls-cert server.pem --tls-key server.key)

python_client() { timeout 120 "${peer[@]}" "$@" || fail "gRPC's client failed: $*"; }

grpc_client_calls_darpc() {
  start_server darpc_interop_server
  python_client Interop "$address"
  stop_server
  start_server darpc_interop_server "${tls[@]}"
  python_client Interop "$address" .
  stop_server
  echo 'the secret of this test' >key
  echo 'guest: sesame' >tokens
  start_server darpc_interop_server "${tls[@]}" --tls-client-ca ca.pem --tls-client-optional \
    --key-file key --token-file tokens
  python_client Credentials "$address" .
  stop_server
}

darpc_calls_grpc_server() {
  bin=/ start_server "${peer[@]}" server
  "$bin/darpc_interop_client" --gtest_brief=1 '--gtest_filter=Interop.*' "$address"
  kill "$server"
  bin=/ start_server "${peer[@]}" server .
  "$bin/darpc_interop_client" --gtest_brief=1 '--gtest_filter=Interop.*-*Liveness*' "$address" ca.pem
  run 1 darpc health "$address" --tls-ca other-ca.pem
  has "$err" "the server's certificate is from an unknown authority"
}

etcd_is_ready() {
  address=$(ss -Hltnp | awk -v pid="pid=$server," 'index($0, pid) { print $4 }')
  [[ $address ]] && grep -q 'ready to serve client requests' etcd.log
}

start_etcd() {
  etcd --data-dir etcd --enable-grpc-gateway=false --listen-client-urls http://127.0.0.1:0 \
    --advertise-client-urls http://127.0.0.1:0 --listen-peer-urls unix://peer:0 \
    --initial-advertise-peer-urls unix://peer:0 --initial-cluster default=unix://peer:0 &>etcd.log &
  server=$!
  await etcd_is_ready
}

darpc_calls_etcd() {
  start_etcd
  "$bin/darpc_interop_client" --gtest_brief=1 '--gtest_filter=Etcd.*' "grpc://$address"
  run 0 darpc health "grpc://$address"
  run 1 darpc list "grpc://$address"
  has "$err" 'reflection is switched off'
}

# greets PATTERN: has the example's client greet somebody, and matches its line.
greets() {
  local line
  echo Ada >&4
  read -r -t 60 -u 5 line || fail "the client printed nothing"
  [[ $line =~ $1 ]]
}

discovery_example_follows_etcd() {
  local etcd first first_process
  start_etcd
  etcd=grpc://$address
  mkfifo names greetings
  "$bin/discovery-client" "$etcd" <names >greetings 2>client.log &
  local client=$!
  exec 4>names 5<greetings
  start_server discovery-server 127.0.0.1:0 "$etcd" 4>&-
  first=$address first_process=$server
  await greets "^Hello, Ada from $first$"
  start_server discovery-server 127.0.0.1:0 "$etcd" 4>&-
  await greets "from $address$"
  await greets "from $first$"
  kill -KILL "$first_process" "$server"
  await greets 'list of servers is empty'
  start_server discovery-server 127.0.0.1:0 "$etcd" 4>&-
  await greets "from $address$"
  exec 4>&-
  wait "$client" || fail "the client exited with $?"
}

grpcurl_calls_darpc() {
  local health
  command -v grpcurl >/dev/null || { echo "there is no grpcurl on the PATH" && exit 77; }
  start_server darpc_interop_server "${tls[@]}" --health-listen 127.0.0.1:0
  read -r -u 3 _ _ health
  has "$(grpcurl -cacert ca.pem "$address" list)" $'grpc.reflection.v1alpha.ServerReflection\ngrpc.testing.TestService'
  has "$(grpcurl -cacert ca.pem "$address" describe)" 'rpc Watch ( .grpc.health.v1.HealthCheckRequest )'
  has "$(grpcurl -cacert ca.pem "$address" describe grpc.testing.SimpleRequest)" 'int32 response_size = 2;'
  has "$(grpcurl -cacert ca.pem -d '{"response_size": 3}' "$address" grpc.testing.TestService/UnaryCall)" '"AAAA"'
  has "$(grpcurl -cacert ca.pem -d '{"service": "x"}' "$address" grpc.health.v1.Health/Check 2>&1)" NotFound

  grpcurl -plaintext -protoset descriptors "${health#grpc://}" grpc.health.v1.Health/Watch &>watch.log &
  await grep -q '"SERVING"' watch.log
  stop_server
  await grep -q '"NOT_SERVING"' watch.log
}

store_works_under_tls() {
  local namenode client=(--tls-ca ca.pem --tls-cert ada.pem --tls-key ada.key)
  start_server namenode-rpc --listen 127.0.0.1:0 --in-memory "${tls[@]}" --tls-client-ca ca.pem
  namenode=$address
  start_server datanode-rpc --listen 127.0.0.1:0 --in-memory --capacity 64MiB --namenode "$namenode" \
    "${tls[@]}" --tls-client-ca ca.pem --tls-ca ca.pem
  head -c 3000000 /dev/urandom >original
  run 0 darpc-fs --namenode "$namenode" "${client[@]}" put original /file
  run 0 darpc-fs --namenode "$namenode" "${client[@]}" get /file copy
  cmp original copy
  run 0 darpc stats "grpc://$namenode" "${client[@]}"
  has "$out" grpc+tls
  has "$out" tcp+tls
  run 1 darpc-fs --namenode "$namenode" ls /
  has "$err" 'it requires TLS'
  run 2 namenode-rpc --in-memory --tls-cert server.pem
  has "$err" 'requires --tls-key'
}

python_example_lists_a_directory() {
  start_server namenode-rpc --listen 127.0.0.1:0 --in-memory
  run 0 darpc-fs --namenode "$address" mkdir -p /photos/2026
  run 0 darpc-fs --namenode "$address" touch /photos/café.jpg
  protoc -I"$here/../../services/namenode/proto/darpc/namenode" --python_out=. namenode.proto
  out=$(PYTHONPATH=. /usr/bin/python3 -B "$here/../../examples/python/ls.py" "$address" /photos)
  [[ $out == $'2026/\ncafé.jpg' ]] || fail "ls.py printed: $out"
}

run_tests "${@:2}"
