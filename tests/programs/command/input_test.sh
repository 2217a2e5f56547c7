#!/usr/bin/env bash
# JSON as people save it, and as they get it wrong.
# shellcheck source=tests/programs/command/harness.sh
source "$(dirname "$0")/harness.sh"

# rejects JSON TEXT
rejects() { call 2 Echo "$1" && has "$err" "$2"; }

files_work_as_editors_save_them() {
  local text=$' {\r\n\t"name" : "Zoë"\r\n}\r\n\r\n' mark
  for mark in '' $'\xef\xbb\xbf'; do
    printf '%s' "$mark$text" >"$scratch/a request.json"
    call 0 Echo "@$scratch/a request.json"
    has "$out" '"name": "Zoë"'
    call 0 Echo - <"$scratch/a request.json"
    has "$out" '"name": "Zoë"'
  done
}

other_encodings_than_utf8_are_refused() {
  local encoding
  for encoding in UTF-16 UTF-16LE UTF-16BE UTF-32 ISO-8859-1; do
    iconv -f UTF-8 -t "$encoding" <<<'{"name": "Zoë"}' >"$scratch/request.json"
    rejects "@$scratch/request.json" 'this is not UTF-8; save the text as UTF-8'
  done
}

a_file_that_cannot_be_read_is_named() {
  rejects "@$scratch/missing" "cannot read $scratch/missing: No such file"
  rejects "@$scratch" 'Is a directory'
  rejects @/dev/null '/dev/null holds no request'
  rejects request.json "a file's name after @"
}

# malformed JSON POSITION TEXT
malformed() { rejects "$1" "$2: " && has "$err" "$3"; }

malformed_json_says_where() {
  malformed $'{"name": "é",\n "tag" 1}' 'line 2, column 8' "unexpected number literal; expected ':'"
  malformed '{"name": "é",}' 'column 14' "unexpected '}'"
  malformed '{"name": "a"' 'column 13' "unexpected end of input; expected '}'"
  malformed $'{"name": "a\n}' 'column 12' 'U+000A (LF) must be escaped'
  malformed '{name: "a"}' 'column 2' 'text goes in straight double quotes'
  malformed $'{\xe2\x80\x9cname": 1}' 'column 2' 'found U+201C'
  malformed $'{"tag":\xc2\xa01}' 'column 8' 'found U+00A0'
  malformed '{"name": Ada}' 'column 10' 'invalid literal'
  malformed '{"tag": 007}' 'column 11' 'unexpected number literal'
  malformed '007' 'column 1' 'this is not a JSON number'
  malformed '{"weights": [1e999]}' 'column 14' 'number overflow'
  malformed '{"name": "C:\Users"}' 'column 14' 'forbidden character after backslash'
  malformed '{"name": "\ud83d"}' 'column 17' 'surrogate U+D800..U+DBFF must be followed'
  malformed $'{"name": "Zo\xeb"}' 'column 14' 'this is not UTF-8'
  rejects '{} {}' 'column 4: zoo.Keeper/Echo takes one request'
  rejects "{\"traits\": $(printf '[%.0s' {1..5000})" 'nested more than 100 deep'
}

a_misspelt_name_at_any_depth_gets_the_nearest() {
  rejects '{"nmae": ""}' 'column 2: zoo.Animal has no field "nmae"; did you mean name?'
  rejects '{"home": {"neighbours": [{}, {"legCont": 1}]}}' 'did you mean legCount?'
  rejects '{"notes": {"a": {"txet": ""}}}' 'zoo.Note has no field "txet"; did you mean text?'
  rejects '{"notes": {"a": {"colour": ""}}}' 'it has number, text'
  rejects '{"diet": "DIET_MAET"}' 'did you mean DIET_MEAT?'
  rejects '{"diet": "plants"}' 'did you mean DIET_PLANTS?'
  rejects '{"extra": {"@type": "x/zoo.Nite"}}' 'did you mean zoo.Note?'
  rejects '{"extra": {"@type": "x/zoo.Note", "numer": 1}}' 'did you mean number?'
}

a_value_that_does_not_fit_names_its_field() {
  rejects '{"leg_count": 2147483648}' leg_count
  rejects '{"leg_count": 1.5}' leg_count
  rejects '{"tag": -1}' tag
  rejects '{"seen": "2020-02-29 12:00"}' 'column 2: "2020-02-29 12:00" is not a time'
  rejects '{"tag": 9007199254740993.0}' 'zoo.Animal.tag cannot take 9007199254740993.0 exactly'
  rejects '{"notes": {"a": {"number": -9223372036854775809}}}' 'the range of int64'
  rejects '{"weights": [1, null]}' 'column 17: zoo.Animal.weights cannot hold null'
  rejects '{"name": ["a"]}' 'expected one string for zoo.Animal.name'
  rejects '{"weights": 1}' 'zoo.Animal.weights takes an array'
  rejects '{"home": "Oslo"}' 'zoo.Animal.Home takes an object'
  rejects '{"extra": {"text": ""}}' '"@type"'
  rejects '{"extra": {"@type": "x/google.protobuf.Duration", "value": "1s"}}' type.googleapis.com/
  rejects '{"legCount": 1, "leg_count": 2}' 'zoo.Animal.leg_count is given twice'
  rejects '{"born_in": "a", "caught_in": "b"}' "oneof field 'origin'"
}

files_work_as_editors_save_them
other_encodings_than_utf8_are_refused
a_file_that_cannot_be_read_is_named
malformed_json_says_where
a_misspelt_name_at_any_depth_gets_the_nearest
a_value_that_does_not_fit_names_its_field
