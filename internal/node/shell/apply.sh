# shellcheck shell=sh disable=SC2317,SC2329
# Carries out a rollout's orders. It exits as the renewal script does, or with 6 if a file has changed since Go read it.
. ./base.sh
. ./heartbeat.sh
. ./given/orders.sh
. ./library.sh

check_unchanged() {
  [ "$(sha256sum 2>/dev/null <"$root$1" | cut -c -64)" = "$2" ] || { say "$1 has changed since it was read"; finish 6; }
}

keys=$scratch/keys.$key_batch

# with_key NAME BEFORE AFTER prints one of the keys that keys.sh made: in base64 between two texts, or else alone.
with_key() {
  if [ -z "$2" ]; then cat "$keys/$1"; return; fi
  encoded=$(base64 <"$keys/$1")
  printf '%s%s%s' "$2" "$(printf %s "$encoded" | tr -d '\n')" "$3"
}

# stage_key PATH MODE OWNER NAME BEFORE AFTER
stage_key() { stage_output "$1" "$2" "$3" with_key "$4" "$5" "$6"; }

lock
each_expected check_unchanged
carry_out
finish 0
