#!/usr/bin/env bash
# darpc call, with every shape of method.
# shellcheck source=tests/programs/command/harness.sh
source "$(dirname "$0")/harness.sh"

a_request_that_is_left_out_is_empty_and_defaults_are_shown() {
  call 0 Obey
  printed '{' ' "number": "0",' ' "text": ""' '}'
  darpc 0 call "$address" zoo.Keeper.Echo
  has "$out" '"diet": "DIET_UNKNOWN"'
}

a_request_cannot_be_left_out_while_stdin_may_hold_it() {
  call 2 Echo < <(echo '{"name": "a"}')
  printed
  has "$err" 'put - to read the request from stdin, or {} to send an empty one'
  echo '{"name": "a"}' >"$scratch/request"
  load 2 Echo --calls 1 <"$scratch/request"
  has "$err" 'put - to read the request from stdin'
  call 0 Echo '{}' <"$scratch/request"
  has "$out" '"name": ""'
  call 0 Echo </dev/null
  has "$out" '"name": ""'
}

every_kind_of_field_comes_back_intact() {
  local part
  call 0 Echo '{"name": "Zoë 象 🐘\ud83d\udc18", "leg_count": 4, "tag": 18446744073709551615,
    "diet": "DIET_PLANTS", "home": {"neighbours": [{"legCount": 2}]}, "bornIn": "Oslo",
    "notes": {"b": {"number": -9223372036854775808}, "a": {"number": "9007199254740993"}},
    "seen": "2020-02-29T12:00:00Z", "traits": {"any name": [1, null]}, "photo": "AP8=",
    "extra": {"text": "packed", "@type": "type.googleapis.com/zoo.Note"}, "weights": [0.1, -2e3]}'
  for part in '"name":"Zoë象🐘🐘"' '"legCount":4' '"tag":"18446744073709551615"' \
    '"diet":"DIET_PLANTS"' '"legCount":2' '"bornIn":"Oslo"' '"seen":"2020-02-29T12:00:00Z"' \
    '"a":{"number":"9007199254740993","text":""},"b":{"number":"-9223372036854775808"' \
    '"anyname":[1,null]' '"photo":"AP8="' '"text":"packed"' '"weights":[0.1,-2000]'; do
    has "${out//[$' \n']/}" "$part"
  done
  [[ -z $err ]] || fail "it warned: $err"
  call 0 Shout '"hey"'
  printed '"hey!"'
  call 0 Echo '{"extra": {"@type": "type.googleapis.com/google.protobuf.Duration",
    "value": "1.500s"}}'
  has "$out" '"value": "1.500s"'
}

an_any_of_an_unknown_type_spoils_only_itself() {
  call 0 Smuggle '{"number": 1}'
  has "$out" '"name": "mule"'
  has "$out" '"@type": "example.com/secret.Parcel"'
  has "$err" 'does not describe example.com/secret.Parcel'
}

a_peers_text_cannot_drive_the_terminal() {
  call 0 Shout '"\u001b\u007f\u009b\u202e\u2066"'
  printed '"\u001b\u007f\u009b\u202e\u2066!"'
  call 1 Obey '{"code": 5, "message": "\u001b[2J\nforged"}'
  has "$err" 'NOT_FOUND: \x1b[2J\x0aforged'
}

a_servers_error_is_a_failure_with_its_code() {
  call 1 Obey '{"code": 3, "message": "no"}'
  has "$err" 'INVALID_ARGUMENT: no'
  call 1 Obey '{"delay_ms": 600000}' --timeout 500ms
  has "$err" DEADLINE_EXCEEDED
}

metadata_goes_with_the_call() {
  darpc 0 --metadata a=b call --metadata tenant=x=y "$address" zoo.Keeper/Obey
  has "$out" '"text": "x=y"'
}

a_misspelt_method_gets_the_nearest() {
  call 2 Ecko
  has "$err" 'zoo.Keeper has no method "Ecko"; did you mean Echo?'
  darpc 2 call "$address" Keeper/Echo
  has "$err" 'did you mean zoo.Keeper?'
  darpc 2 call "$address" Echo
  has "$err" 'did you mean zoo.Keeper/Echo?'
  darpc 2 call "$address" zoo.Keeper
  has "$err" 'it has Echo, Shout'
}

streamed_replies_take_a_line_each_and_precede_the_error() {
  call 1 Count '{"count": 2, "code": 10, "message": "enough"}'
  printed '{"number":"'{1,2}'","text":""}'
  has "$err" 'ABORTED: enough'
  call 0 Count
  printed
}

requests_stream_in_a_row_or_in_an_array() {
  call 0 Sum '{"number": 1}{"number": 2} {"number": 4}'
  has "$out" '"number": "7"'
  call 0 Sum - <<<'[{"number": 1}, {"number": 2}]'
  has "$out" '"number": "3"'
  call 0 Chat '[]'
  printed
  call 0 Sum - </dev/null
  has "$out" '"number": "0"'
}

a_mistake_in_a_stream_cancels_the_call() {
  call 2 Sum - <<<$'{"number": 1}\n{"numbr": 2}'
  printed
  has "$err" 'stdin, line 2, column 2'
  call 2 Chat '[{"number": 1}'
  has "$err" "column 15: expected ',' or ']'"
}

replies_come_while_stdin_is_open() {
  start_client call "$address" zoo.Keeper/Chat -
  printf '[{"number": 1}' >&3
  await_line '"number":"1"'
  printf ', {"number": 2}]' >&3
  await_line '"number":"2"'
  exec 3>&-
  await_client 0
}

the_end_of_a_call_does_not_wait_for_stdin() {
  start_client call "$address" zoo.Keeper/Chat -
  echo '{"text": "bye"}' >&3
  await_client 0
  start_client call "$address" zoo.Keeper/Chat -
  echo '{"number": -1}' >&3
  await_client 1
  has "$out" OUT_OF_RANGE
  start_client call "$address" zoo.Keeper/Sum - --timeout 500ms
  await_client 1
  has "$out" DEADLINE_EXCEEDED
}

a_servers_error_ends_an_endless_upload() {
  call 1 Sum - < <(yes '{"number": -1}')
  has "$err" OUT_OF_RANGE
}

# The input never ends, so replies can only come if it is not read whole.
a_conversation_may_be_far_larger_than_any_buffer() {
  local lines
  lines=$(head -n 3000 < <("$bin/darpc" call "$address" zoo.Keeper/Chat - \
    < <(yes "{\"text\": \"$(printf '%08000d' 0)\"}")) | grep -c '0000"}$')
  [[ $lines -eq 3000 ]] || fail "got $lines replies"
}

reply_metadata_and_error_details_go_to_stderr() {
  call 1 Transfer '{"text": "é"}'
  has "$err" 'metadata keeper: Zoë\x0a'
  has "$err" 'detail type.googleapis.com/zoo.Note: { text: "é" }'
  has "$err" 'detail example.com/raw: "a\x1b"'
  call 1 Obey '{"delay_ms": 60000}' --timeout 1s --receive 1
  lacks "$err" detail
}

attachments_are_sent_and_received_and_replace_no_file() {
  head -c 300000 /dev/urandom >"$scratch/sent"
  call 0 Transfer --receive "300000:$scratch/back" --attach "$scratch/sent"
  cmp "$scratch/sent" "$scratch/back"
  call 1 Transfer --attach /dev/null --receive "1:$scratch/back"
  has "$err" 'cannot create'
  cmp "$scratch/sent" "$scratch/back"
  call 1 Transfer --attach "$scratch/sent" --receive "1KiB:$scratch/short"
  has "$err" OUT_OF_RANGE
  [[ ! -e $scratch/short ]] || fail "a failed call left a file"
  call 1 Transfer --attach "$scratch/missing"
  has "$err" 'cannot read'
  call 2 Transfer --receive "$scratch/back"
  has "$err" 'is not SIZE or SIZE:FILE'
  load 0 Transfer --attach "$scratch/sent" --receive 300000 --calls 20 --depth 4 --json
  [[ $(number calls) -eq 20 ]] || fail "it reported: $out"
}

lost_output_is_a_failure() {
  ! "$bin/darpc" call "$address" zoo.Keeper/Chat '{}' >/dev/full 2>"$scratch/err" || fail "it succeeded"
  has "$(<"$scratch/err")" 'cannot write to stdout'
}

a_request_that_is_left_out_is_empty_and_defaults_are_shown
a_request_cannot_be_left_out_while_stdin_may_hold_it
every_kind_of_field_comes_back_intact
an_any_of_an_unknown_type_spoils_only_itself
a_peers_text_cannot_drive_the_terminal
a_servers_error_is_a_failure_with_its_code
metadata_goes_with_the_call
a_misspelt_method_gets_the_nearest
streamed_replies_take_a_line_each_and_precede_the_error
requests_stream_in_a_row_or_in_an_array
a_mistake_in_a_stream_cancels_the_call
replies_come_while_stdin_is_open
the_end_of_a_call_does_not_wait_for_stdin
a_servers_error_ends_an_endless_upload
a_conversation_may_be_far_larger_than_any_buffer
lost_output_is_a_failure
reply_metadata_and_error_details_go_to_stderr
attachments_are_sent_and_received_and_replace_no_file
