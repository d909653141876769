# shellcheck shell=sh disable=SC2317,SC2329
# Carries out a rollout's orders. Its statuses are the renewal script's, and 6 for outdated orders.
. ./base.sh
. ./heartbeat.sh
. ./given/orders.sh
. ./library.sh

check_unchanged() {
  [ "$(sha256sum 2>/dev/null <"$root$1" | cut -c -64)" = "$2" ] || { say "$1 has changed since it was read"; finish 6; }
}

lock
each_expected check_unchanged
carry_out
finish 0
