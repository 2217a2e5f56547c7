#!/usr/bin/env bash
# Checks that each public header compiles alone, and that none brings in verbs or darpc's sources.
#
#   headers_test.sh COMPILER FLAG...
#
# LEFT_OUT names a header whose library this build lacks.
set -euo pipefail
cd "$(dirname "$0")/../../../include"

for header in darpc/*.h; do
  [[ $header != "${LEFT_OUT:-}" ]] || continue
  read_files=$("$@" -std=c++20 -fsyntax-only -MD -MF /dev/stdout -xc++ - <<<"#include <$header>")
  [[ $read_files == *"$header"* ]]
  if grep -E '/(infiniband|rdma)/|/src/[a-z/]*[a-z_]\.h' <<<"$read_files"; then
    echo "FAILED: $header brings these in" >&2
    exit 1
  fi
done
