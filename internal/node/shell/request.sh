# shellcheck shell=sh
# Sends one request from the node. It prints the answer, and then a line with the status and the time.
. ./base.sh
. ./given/request.sh
. ./fetch.sh

set -- --show-error --max-time "$limit" --connect-timeout 5 --cacert "$root$ca" --request "$method" --user-agent k8spki
[ -z "$accept" ] || set -- "$@" --header "Accept: $accept"
[ -z "$body" ] || set -- "$@" --header "Content-Type: $content_type" --data-binary @-
printf %s "$body" | fetch "$certificate" "$key" "$url" "$@" --write-out '\nk8spki %{http_code} '
date +%s
