#!/usr/bin/env bash
# Makes the tests' certificates in a directory. Each NAME has the files NAME.pem and NAME.key.
#
#   make_certificates.sh DIRECTORY
set -euo pipefail
cd "$1"

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc)

authority() { openssl req -x509 "${new_key[@]}" -subj "/CN=$1" -keyout "$1.key" -out "$1.pem"; }

# issue NAME AUTHORITY DAYS ALTERNATIVE_NAMES
issue() {
  openssl req "${new_key[@]}" -subj "/O=Example/CN=$1" -addext "subjectAltName=$4" -keyout "$1.key" |
    openssl x509 -req -CA "$2.pem" -CAkey "$2.key" -days "$3" -copy_extensions copy -out "$1.pem"
}

here=DNS:localhost,IP:127.0.0.1
{
  authority ca
  authority other-ca
  issue server ca 30 $here
  issue ada ca 30 DNS:ada.example,URI:spiffe://example/ada
  issue elsewhere ca 30 DNS:elsewhere.example
  issue expired ca -1 $here
  issue stranger other-ca 30 $here
} 2>log || { cat log >&2 && exit 1; }
