# shellcheck shell=sh
# Reads the little that must be known about the node's certificates. Not every node has openssl,
# so this looks for byte strings in their DER, as hex. The bundle's own were checked in Go.

# certificate_in FILE prints the first one in a PEM file or a kubeconfig, if there is one.
certificate_in() {
  [ -f "$1" ] || return 0
  case $1 in
    *.conf) field client-certificate-data <"$1" | base64 -d 2>/dev/null | blocks CERTIFICATE first ;;
    *) blocks CERTIFICATE first <"$1" ;;
  esac
}

# time_of 1|2 CERTIFICATE prints its start or its end, a UTCTime or a GeneralizedTime (RFC 5280, 4.1.2.5).
time_of() {
  printf '%s\n' "$2" | grep -oE '170d(3[0-9]){12}5a|180f(3[0-9]){14}5a' |
    sed -n "$1"'{s/^....//;s/5a$//;s/3\(.\)/\1/g;s/^[5-9].\{11\}$/19&/;s/^.\{12\}$/20&/;p;}'
}

now() { date -u +%Y%m%d%H%M%S; }

# earlier TIME TIME is false if one is missing.
earlier() { [ -n "$1" ] && [ -n "$2" ] && [ "$1" -lt "$2" ]; }

expired() { earlier "$(time_of 2 "$1")" "$(now)"; }

# issued_by CERTIFICATE KEY_IDS looks at the authority key identifier. A CA without one is "-".
issued_by() {
  # shellcheck disable=SC2086 # a word for each
  holds "$2" - || holds "$1" $2
}

# kubeadm draws serial numbers of 63 bits, and the provider of 159.
made_by_kubeadm() {
  case $1 in 3082????3082????a003020102020[1-8]*) return 0 ;; esac
  return 1
}
