#!/usr/bin/env bash
# Each command once, for the Soft-RoCE guest, where starting a program is slow.
# shellcheck source=tests/programs/command/harness.sh
source "$(dirname "$0")/harness.sh"

each_command_works() {
  darpc 0 health "$address"
  printed serving
  darpc 0 list "$address"
  has "$out" zoo.Keeper
  darpc 0 describe "$address" zoo.Note
  has "$out" 'int64 number = 1;'
  call 0 Chat - <<<'{"number": 1} {"number": 2}'
  printed '{"number":"'{1,2}'","text":""}'
  load 0 Echo --calls 200 --depth 8 --json
  has "$out" "\"transport\":\"$transport\""
  head -c 300000 /dev/urandom >"$scratch/sent"
  call 0 Transfer --receive "300000:$scratch/back" --attach "$scratch/sent"
  cmp "$scratch/sent" "$scratch/back"
  darpc 0 stats "$address"
  matches "$out" "zoo.Keeper/Echo +200 .* OK 200.* $transport "
}

each_command_works
