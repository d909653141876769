# shellcheck shell=sh disable=SC2317,SC2329
# Writes files, each by one rename.
. ./base.sh
. ./given/put.sh

# put PATH MODE CONTENT
put() {
  (umask 022; mkdir -p "$root${1%/*}")
  trap 'rm -f "$written"' EXIT
  written=$root$1.tmp
  printf %s "$3" >"$written"
  chmod "$2" "$written"
  mv -f "$written" "$root$1"
}

each_file put
