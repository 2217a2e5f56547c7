#!/usr/bin/env bash
# Checks that each public header compiles alone, and that none brings in verbs or darpc's sources.
#
#   headers_test.sh COMPILER FLAG...
set -euo pipefail
cd "$(dirname "$0")/../../../include"

for header in darpc/*.h; do
  read_files=$("$@" -std=c++20 -fsyntax-only -MD -MF /dev/stdout -xc++ - <<<"#include <$header>")
  [[ $read_files == *"$header"* ]]
  if grep -E '/(infiniband|rdma)/|/src/[a-z/]*[a-z_]\.h' <<<"$read_files"; then
    echo "FAILED: $header brings these in" >&2
    exit 1
  fi
done
