#!/usr/bin/env bash
# darpc list, describe and health, and what all commands have in common.
# shellcheck source=tests/programs/command/harness.sh
source "$(dirname "$0")/harness.sh"

each_command_has_help_with_an_example() {
  local command
  for command in doctor list describe call load stats health; do
    darpc 0 "$command" --help
    has "$out" $'Example:\n  darpc '"$command"
  done
  darpc 0 --version
  matches "$out" '^darpc [0-9]+\.[0-9]+\.[0-9]+$'
}

wrong_usage_exits_with_2() {
  darpc 2
  darpc 2 lsit "$address"
  has "$err" lsit
  darpc 2 list
  has "$err" ADDRESS
  darpc 2 list no-port
  has "$err" no-port
  darpc 2 list "$address" --timeout 0
  has "$err" --timeout
  darpc 2 list "$address" --metadata tenant
  has "$err" KEY=VALUE
}

a_misspelt_command_or_option_gets_the_nearest() {
  darpc 2 stast "$address"
  has "$err" '"stast" (did you mean stats?)'
  darpc 2 stats "$address" --wacth
  has "$err" '"--wacth" (did you mean --watch?)'
  darpc 2 stats --timeuot=1s
  has "$err" '(did you mean --timeout?)'
  darpc 2 list "$address" --wacth
  lacks "$err" 'did you mean'
  darpc 2 --watch stats "$address"
  lacks "$err" 'did you mean'
  darpc 2 stats "$address" lost
  lacks "$err" 'did you mean'
}

list_prints_services_or_methods() {
  darpc 0 list "$address"
  printed darpc.v1.{Health,Reflection,Statistics} grpc.health.v1.Health \
    grpc.reflection.{v1,v1alpha}.ServerReflection zoo.Keeper
  darpc 0 list "$address" zoo.Keeper
  printed zoo.Keeper/{Echo,Shout,Obey,Smuggle,Sicken,Transfer,Count,Sum,Chat}
}

describe_prints_proto_text_with_the_types_that_it_uses() {
  darpc 0 describe "$address" zoo.Keeper
  has "$out" 'service Keeper {'
  has "$out" 'rpc Chat(stream .zoo.Note) returns (stream .zoo.Note);'
  darpc 0 describe "$address" zoo.Keeper/Echo
  has "$out" 'rpc Echo(.zoo.Animal) returns (.zoo.Animal);'
  has "$out" 'map<string, .zoo.Note> notes = 6;'
  has "$out" 'oneof origin {'
  has "$out" 'enum Diet {'
  lacks "$out" 'message Order'
  [[ $(grep -c 'message Home' <<<"$out") -eq 1 ]] || fail "Home should be there once: $out"
  darpc 0 describe "$address" .zoo.Note
  printed '// zoo.Note' 'message Note {' '  int64 number = 1;' '  string text = 2;' '}'
  darpc 0 describe "$address" zoo.Diet
  has "$out" 'DIET_MEAT = 2;'
}

a_misspelt_name_gets_the_nearest() {
  darpc 2 list "$address" zoo.Keper
  has "$err" 'did you mean zoo.Keeper?'
  darpc 2 describe "$address" zoo.Aminal
  has "$err" 'did you mean zoo.Animal?'
  darpc 2 describe "$address" Diet
  has "$err" 'did you mean zoo.Diet?'
  darpc 2 describe "$address" zoo.Keeper.Ehco
  has "$err" 'did you mean Echo?'
  darpc 1 health "$address" zoo.Keper
  matches "$err" 'NOT_FOUND: .*did you mean zoo.Keeper\?'
}

health_follows_the_application_and_defuses_its_reason() {
  darpc 0 health "$address"
  printed serving
  call 0 Sicken '{"text": "flu\u001b[2J\nserving"}'
  darpc 1 health "$address" zoo.Keeper
  printed 'not serving: flu\x1b[2J\x0aserving'
  call 0 Sicken
  darpc 0 health "$address" zoo.Keeper
}

a_stopped_server_hangs_no_command() {
  kill -STOP "$server"
  darpc 1 health "$address"
  matches "$err" 'DEADLINE_EXCEEDED|UNAVAILABLE'
  darpc 1 stats "$address" --timeout 100ms
  matches "$err" 'DEADLINE_EXCEEDED|UNAVAILABLE'
  kill -CONT "$server"
}

what_is_switched_off_is_named() {
  start_server closed
  darpc 1 list "$address"
  has "$err" 'UNIMPLEMENTED: reflection is switched off'
  call 1 Echo
  has "$err" 'reflection is switched off'
  darpc 1 stats "$address"
  has "$err" 'statistics are switched off'
  darpc 0 health "$address"
}

the_key_goes_before_or_after_the_command() {
  start_server key 'a secret of the zoo'
  echo 'a secret of the zoo' >"$scratch/right"
  echo 'a secret of the farm' >"$scratch/wrong"
  chmod 600 "$scratch"/{right,wrong}
  darpc 0 --key-file "$scratch/right" health "$address"
  darpc 0 stats "$address" --key-file "$scratch/right"
  has "$out" warden
  DARPC_KEY_FILE=$scratch/right call 0 Echo
  darpc 1 list "$address" --key-file "$scratch/wrong"
  matches "$err" 'UNAUTHENTICATED.*--key-file'
  darpc 1 health "$address"
  matches "$err" 'UNAUTHENTICATED.*--key-file'
  lacks "${err#*--key-file}" --key-file
}

each_command_has_help_with_an_example
wrong_usage_exits_with_2
a_misspelt_command_or_option_gets_the_nearest
list_prints_services_or_methods
describe_prints_proto_text_with_the_types_that_it_uses
a_misspelt_name_gets_the_nearest
health_follows_the_application_and_defuses_its_reason
a_stopped_server_hangs_no_command
what_is_switched_off_is_named
the_key_goes_before_or_after_the_command
