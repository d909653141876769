# shellcheck shell=sh
# Lists a range of etcd's keys, each with the start of its value if that is encrypted. No object's data leaves
# the node. Both are in base64, in which "k8s:en" is azhzOmVu. The last line has HTTP's status, and curl's.
. ./base.sh
. ./given/request.sh
. ./fetch.sh

{
  printf %s "$body" | fetch "$certificate" "$key" "$url" --max-time "$limit" --connect-timeout 5 --cacert "$root$ca" --request "$method" \
    --header "Content-Type: $content_type" --data-binary @- --write-out '\nk8spki %{http_code} ' && echo 0 || echo $?
} | tr '{' '\n' | cut -c -2000 | sed -nE -e '/^k8spki /p' \
  -e 's/^ *"key": *"([^"]*)".*"value": *"(azhzOmVu[^"]{0,400}).*/\1 \2/p' -e 's/^ *"key": *"([^"]*)".*/\1/p'
