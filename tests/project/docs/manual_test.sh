#!/usr/bin/env bash
# Checks that the manual's links lead somewhere, and that the errors which it explains exist.
set -euo pipefail
cd "$(dirname "$0")/../../.."
status=0

complain() {
  echo "FAILED: $*" >&2
  status=1
}

anchors_of() { sed -n 's/^##* //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'; }

while IFS=: read -r page link; do
  link=${link#](} link=${link%)}
  path=${link%%#*}
  target=$page
  [[ -z $path ]] || target=$(dirname "$page")/$path
  if [[ ! -e $target ]]; then
    complain "$page links to $link, which does not exist"
  elif [[ $link == *'#'* ]] && ! grep -qxF "${link#*#}" <<<"$(anchors_of "$target")"; then
    complain "$page links to $link, which has no such heading"
  fi
done < <(grep -oE '\]\([a-zA-Z0-9_./#-]+\)' ./*.md docs/*.md examples/*.md)

# Prints the cells of each table column that is headed "Text".
error_cells() {
  awk -F ' *[|] *' '
    !/^[|]/ { column = 0 }
    column { print $column }
    { for (i = 2; i < NF; ++i) if ($i == "Text") column = i }' docs/failures.md
}

# shellcheck disable=SC2016  # The backquotes are Markdown's.
texts=$(error_cells | grep -o '`[^`]*`' | tr -d '`') || complain "docs/failures.md quotes no error"
while read -r text; do
  grep -rqF -- "$text" include src || complain "the library never says: $text"
done <<<"$texts"

exit "$status"
