# shellcheck shell=sh
# Keeps a server's lease fresh for as long as this shell lives. A subshell would not do: it
# keeps the transport's pipes open, and its $$ may be the shell that waits for them to close.
# shellcheck disable=SC2016 # for the inner shell
[ ! -e "$scratch/owner" ] || sh -c 'while [ -e "$1" ] && kill -0 $PPID; do touch -c "$1"; sleep 5; done &' \
  heartbeat "$scratch/owner" </dev/null >/dev/null 2>&1 3>&-
