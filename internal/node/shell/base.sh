# shellcheck shell=sh disable=SC2034
# What every script begins with. Package node puts each sourced file in its place, writes the one
# from given/ anew, and drops comments and indentation.
set -eu +xv
umask 077
export LC_ALL=C
root=${K8SPKI_ROOT:-}
config=$root/etc/kubernetes
state=$root/var/lib/k8spki
scratch=$root/run/k8spki-rollout
newline='
'

say() { printf 'k8spki: %s\n' "$*" >&2 || :; }

# holds TEXT PATTERN... succeeds if the text has one of the patterns.
holds() {
  haystack=$1
  shift
  for needle; do
    case $haystack in *"$needle"*) return 0 ;; esac
  done
  return 1
}

# listed LINES LINE succeeds if LINE is one of the lines.
listed() { holds "$newline$1$newline" "$newline$2$newline"; }

# field NAME prints the first value of that name in YAML.
field() { sed -n "/^[ -]*$1: /{s///;s/[\"' ]//g;p;q;}"; }

# blocks LABEL [first] prints each such PEM block as a line of hex, or only the first.
blocks() (
  set -f
  inside='' IFS=$(printf ' \t\r')
  while read -r text || [ -n "$text" ]; do
    case $inside:$text in
      *-----BEGIN*"$1"-----*) inside=yes block='' ;;
      yes:*-----END*)
        printf %s "$block" | base64 -d 2>/dev/null | od -An -v -tx1 | tr -d ' \n'
        echo
        [ -z "${2:-}" ] || exit 0
        inside='' ;;
      yes:*) for word in $text; do block=$block$word; done ;;
    esac
  done
)

# first_missing PROGRAM... prints the first that the node lacks, and fails if it has all.
first_missing() {
  for program; do
    command -v "$program" >/dev/null || { echo "$program"; return 0; }
  done
  return 1
}

# on_host PROCESS fails for a process in a pod with its own network, such as a hosted control plane's API server.
on_host() { [ "$(readlink "$1/ns/net")" = "$(readlink "$root/proc/1/ns/net")" ]; }
