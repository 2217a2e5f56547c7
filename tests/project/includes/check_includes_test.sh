#!/usr/bin/env bash
# Shows that tools/check-includes catches each kind of include that points the wrong way.
set -euo pipefail
check=$(dirname "$0")/../../../tools/check-includes
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

# judges VERDICT FILE HEADER
judges() {
  local verdict=allowed
  mkdir -p "$tree/${2%/*}"
  echo "#include $3" >"$tree/$2"
  "$check" "$tree" 2>/dev/null || verdict=refused
  rm "$tree/$2"
  [[ $verdict == "$1" ]] || { echo "FAILED: $3 in $2 is $verdict" >&2 && exit 1; }
}

judges allowed src/client/a.cc '"src/protocol/wire.h"'
judges allowed src/transport/verbs/a.h '<infiniband/verbs.h>'
judges refused src/protocol/a.cc '"src/client/call.h"'
judges refused src/client/a.cc '"src/server/worker.h"'
judges refused src/base/a.cc '"src/loop/loop.h"'
judges refused src/transport/shm/a.cc '"src/loop/loop.h"'
judges refused src/transport/shm/a.cc '"src/transport/verbs/link.h"'
judges refused src/transport/dial.cc '"src/transport/shm/shm.h"'
judges refused src/loop/a.cc '<infiniband/verbs.h>'
judges refused src/loop/a.cc '"../client/call.h"'
judges refused include/darpc/a.h '"src/base/fd.h"'
judges refused services/namenode/a.cc '"src/base/fd.h"'
judges refused services/namenode/a.cc '"darpc/internal/method.h"'
judges allowed src/protocol/a.cc '"darpc/internal/shared_operation.h"'
judges refused src/protocol/a.cc '"darpc/internal/call.h"'
judges refused src/futures/a.cc '"darpc/channel.h"'
judges refused src/transport/common/a.h '"darpc/future.h"'
judges refused src/client/a.cc '"darpc/internal/handler.h"'
judges allowed include/darpc/channel.h '"darpc/internal/call.h"'
judges refused include/darpc/future.h '"darpc/internal/call.h"'
judges refused include/darpc/future.h '"src/loop/loop.h"'
judges refused src/program/a.cc '"src/base/fd.h"'
judges refused services/namenode/a.cc '"tools/darpc/session.h"'
