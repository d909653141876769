# shellcheck shell=sh disable=SC2317,SC2329
# Sends one request for each of many paths, over one connection. It prints a line with their statuses, and then
# the answer to the first that was refused. Any other answer is an object, whose data stays on the node.
. ./base.sh
. ./given/rewrite.sh
. ./fetch.sh

send() {
  fetch "$certificate" "$key" "$@" --max-time "$limit" --connect-timeout 5 --cacert "$root$ca" --request "$method" --user-agent k8spki \
    --header "Content-Type: $content_type" --data-binary "$body" </dev/null || :
}

paths=''
add_path() { paths=$paths$1$newline; }
each_path add_path

set -f --
for path in $paths; do set -- "$@" "$url$path" --output /dev/null; done
statuses=$(send "$@" --write-out '%{http_code} ')
echo "$statuses"

# shellcheck disable=SC2086 # a word for each
set -- $statuses
for path in $paths; do
  case ${1:-} in 2?? | 404) shift; continue ;; esac
  answer=$(send "$url$path" --write-out '\n%{http_code}')
  case ${answer##*"$newline"} in [45]??) printf '%s\n' "${answer%"$newline"*}" ;; esac
  break
done
