#!/usr/bin/env bash
# Checks that each public header compiles alone, and that none brings in verbs or darpc's sources.
#
#   headers_test.sh [LAUNCHER...] COMPILER FLAG...
#
# It writes into the current directory. LEFT_OUT names a header whose library this build lacks.
set -euo pipefail

for path in "$(dirname "$0")"/../../../include/darpc/*.h; do
  header=darpc/${path##*/}
  [[ $header != "${LEFT_OUT:-}" ]] || continue
  echo "#include <$header>" >alone.cc
  "$@" -std=c++20 -MD -MF alone.d -c alone.cc -o alone.o
  grep -qF "$header" alone.d
  if grep -E '/(infiniband|rdma)/|/src/[a-z/]*[a-z_]\.h' alone.d; then
    echo "FAILED: $header brings these in" >&2
    exit 1
  fi
done
