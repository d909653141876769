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
  # It is gone if another run has come and gone, which outdates all that this one knows.
  renew) [ -n "$holder" ] || exit 0; touch "$lease" ;;
esac
echo yours
