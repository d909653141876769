# shellcheck shell=sh disable=SC2317,SC2329
# Comes before every script, and stands in for the programs that would reach beyond the node's
# directory. Each sends its arguments to the test on descriptor 6, and reads its status from
# descriptor 7. If it has output, the test has written the commands that print it. That costs no fork.
fake_call() {
  printf '%s\0' "$#" "$@" >&6
  IFS=' ' read -r fake_status fake_prints <&7
  # shellcheck disable=SC1091 # the test writes it
  [ -z "$fake_prints" ] || . "$FAKE_EXCHANGE/answer"
  return "$fake_status"
}
curl() {
  for fake_argument; do
    case $fake_argument in @-) cat >"$FAKE_EXCHANGE/input" ;; esac
  done
  fake_call curl "$@"
}
date() { fake_call date "$@"; }
hostname() { fake_call hostname "$@"; }
ip() { fake_call ip "$@"; }
journalctl() { fake_call journalctl "$@"; }
kill() { fake_call kill "$@"; }
kubeadm() { fake_call kubeadm "$@"; }
sleep() { fake_call sleep "$@"; }
systemctl() { fake_call systemctl "$@"; }
sync() { :; }

# These stand-ins only save time. The test does their plainest uses, and leaves any other to the real program.
chmod() { fake_call chmod "$@" || command chmod "$@"; }
cp() { fake_call cp "$@" || command cp "$@"; }
ln() { fake_call ln "$@" || command ln "$@"; }
mv() { fake_call mv "$@" || command mv "$@"; }
readlink() { fake_call readlink "$@" || command readlink "$@"; }
rm() { fake_call rm "$@" || command rm "$@"; }
if command -v openssl >/dev/null; then
  openssl() { fake_call openssl "$@" || command openssl "$@"; }
fi

# A script makes sure that a process under K8SPKI_ROOT is the real one of that number, before it signals.
cmp() {
  case ${3:-} in /proc/*/cmdline) [ -e "$K8SPKI_ROOT$3" ] ;; *) command cmp "$@" ;; esac
}

# Another shell would not have these functions. One that is left in the background is not started:
# its sleeps would move everyone's clock.
sh() (
  fake_command=$2
  shift 2
  [ $# = 0 ] || shift
  case $fake_command in *'&') ;; *) eval "$fake_command" ;; esac
)
