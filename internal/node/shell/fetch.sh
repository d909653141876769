# shellcheck shell=sh
# Requests from the node.

# fetch CERTIFICATE KEY URL OPTION... logs in with that pair, if the node has it. Without KEY,
# CERTIFICATE is a kubeconfig that holds both. etcd's peer port agrees to HTTP/2, and then does not speak it.
fetch() {
  shown=$root$1 shown_key=$root$2 extracted=''
  if [ -z "$2" ] && [ -f "$shown" ]; then
    [ -d "$scratch" ] || mkdir -p "$scratch"
    extracted=$scratch/client.$$
    for part in client-certificate-data client-key-data; do
      field "$part" <"$shown" | base64 -d 2>/dev/null || :
      echo
    done >"$extracted"
    shown=$extracted shown_key=$extracted
  fi
  shift 2
  if [ -f "$shown" ] && [ -f "$shown_key" ]; then set -- --cert "$shown" --key "$shown_key" "$@"; fi
  curl -q --silent --http1.1 --globoff --noproxy '*' "$@" && fetched=0 || fetched=$?
  [ -z "$extracted" ] || rm -f "$extracted"
  return "$fetched"
}

# probe STATUSES CERTIFICATE KEY URL OPTION... returns curl's exit status. If STATUSES lists HTTP statuses, it returns
# 22 for any other. If STATUSES is =TEXT, it returns 22 unless the answer holds that text.
probe() {
  statuses=$1
  shift
  case $statuses in =*)
    answered=$(fetch "$@" --max-time 20 </dev/null) || return
    holds "$answered" "${statuses#=}" || return 22
    return 0
  esac
  set -- "$@" --max-time 5 --output /dev/null
  if [ -z "$statuses" ]; then fetch "$@" </dev/null; return; fi
  answered=$(fetch "$@" --write-out '%{http_code}' </dev/null) || return
  holds " $statuses " " $answered " || return 22
}
