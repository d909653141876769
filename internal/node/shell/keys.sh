# shellcheck shell=sh disable=SC2317,SC2329
# Makes keys, and prints a certificate request for each and then the time. The keys stay under /run,
# which is memory, until apply.sh puts them in place.
. ./base.sh
. ./given/keys.sh

keys=$scratch/keys.$batch
rm -rf "$scratch"/keys.*
trap 'rm -rf "$keys"' EXIT

# make_key NAME ALGORITHM OPTION CONFIGURATION
make_key() {
  [ -d "$keys" ] || mkdir -p "$keys"
  printf '%s\n' "$4" >"$keys/request.cnf"
  openssl genpkey -algorithm "$2" -pkeyopt "$3" -out "$keys/$1"
  openssl req -new -sha256 -key "$keys/$1" -config "$keys/request.cnf"
}

each_key_order make_key </dev/null
date +%s
trap - EXIT
