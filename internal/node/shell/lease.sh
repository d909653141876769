# shellcheck shell=sh
# Keeps two applies from working on one cluster at once. It prints "yours" unless another has the lease.
. ./base.sh
. ./given/lease.sh

lease=$scratch/owner
mkdir -p "$scratch"
if command -v flock >/dev/null; then
  exec 8<"$scratch"
  flock 8
fi
holder=$(cat "$lease" 2>/dev/null) || holder=
if [ "$holder" != "$owner" ] && [ -n "$holder" ]; then
  case $verb in renew | release) exit 0 ;; esac
  [ $(($(date +%s) - $(date -r "$lease" +%s))) -gt "$life" ] || exit 0
fi
case $verb in
  release) rm -f "$lease" ;;
  take) echo "$owner" >"$lease" ;;
  # The lease is missing if another run has taken and released it. What this run has observed is then out of date.
  renew) [ -n "$holder" ] || exit 0; touch "$lease" ;;
esac
echo yours
