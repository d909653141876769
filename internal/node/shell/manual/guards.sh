# shellcheck shell=sh
# Refuses a bundle that is not this node's next state. It judges by the node's files alone, since a node that has only
# booted has no record. A missing file is never a reason to refuse.

refuse_unless_forced() { [ "$force" = 1 ] || refuse "$* K8SPKI_FORCE=1 overrides this."; }
refuse_as_older() { [ "$force" = older ] || [ "$force" = 1 ] || refuse "$* Use the script of the last apply; K8SPKI_FORCE=older overrides this."; }

check_settings() {
  case $checking in 0 | 1) ;; *) refuse "K8SPKI_CHECK is \"$checking\"; set it to 1, or leave it out." ;; esac
  case $force in 0 | 1 | older) ;; *) refuse "K8SPKI_FORCE is \"$force\"; set it to 1 or older, or leave it out." ;; esac
  case $timeout in *[!0-9]* | 0?*) refuse "K8SPKI_TIMEOUT is \"$timeout\"; give whole seconds, such as 180." ;; esac
  for component in ${K8SPKI_ALSO_RESTART:-}; do
    holds " $components " " $component " || refuse "K8SPKI_ALSO_RESTART names \"$component\"; choose from: $components."
  done
  if lacking=$(first_missing base64 cmp cut date grep od readlink sed sort stat tr); then refuse "this node lacks $lacking; install it."; fi
}

check_components() {
  for component in $components; do
    select_component "$component"
    if [ "$runner" != none ]; then
      [ -n "${K8SPKI_HEALTH:-}" ] || command -v curl >/dev/null || refuse "this node lacks curl, for the health checks; install it, or set K8SPKI_HEALTH."
    elif [ -n "$(each_file print_if_read "$component")" ] && [ -n "$(processes_of "$component")" ]; then
      refuse_unless_forced "$component runs, but neither as a static pod nor as a systemd unit of that name; set K8SPKI_RESTART to a command that restarts it."
    fi
  done
}
print_if_read() { if holds " $6 $7 " " $1 "; then echo "$2"; fi; }

any_exists() {
  for candidate; do
    if [ -e "$root$candidate" ]; then return 0; fi
  done
  return 1
}

check_role() {
  if any_exists /etc/kubernetes/manifests/kube-apiserver.yaml "$pki/apiserver.crt" "$pki/front-proxy-ca.crt" "$pki/sa.key"; then
    actual=control-plane
  elif any_exists "$pki/etcd/peer.crt" "$pki/etcd/ca.crt" /etc/etcd.env; then
    actual=etcd
  elif any_exists /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf; then
    actual=worker
  else
    return 0
  fi
  [ "$actual" = "$role" ] || refuse_unless_forced "this script is for a node of the role $role${node:+, $node}, and this node's is $actual; check the address."
}

check_name() {
  if [ -z "$node" ]; then
    # A pool's bundle fits any member of the pool, but must not reach a node that has a bundle of its own.
    if listed "$paths" /etc/kubernetes/bootstrap-kubelet.conf && ! listed "$paths" "$pki/kubelet.crt" &&
      { any_exists "$pki/kubelet.crt" || grep -qs 'client-certificate-data' "$config/kubelet.conf"; }; then
      refuse_unless_forced "this script is for a pool, and this node has certificates in its own name; check the address."
    fi
    return 0
  fi
  if [ "$role" = etcd ]; then set -- "$root$pki/etcd/peer.crt"; else set -- "$own_certificate" "$config/kubelet.conf" "$root$pki/kubelet.crt"; fi
  for candidate; do
    own=$(certificate_in "$candidate")
    case $own in
      '') ;;
      *0603550403??"$common_name"*) return 0 ;; # commonName, as any type of string
      # An old kubelet.conf is a copy of admin.conf, and names no node.
      *0603550403??6b756265726e657465732d61646d696e*) ;;
      *) refuse_unless_forced "this script is for $node, and ${candidate#"$root"} is another node's; check the address."; return ;;
    esac
  done
}

# check_layout refuses to put files where nothing reads them, which would pass for a renewal.
check_layout() {
  each_other_layout check_other_layout "$(flag kube-apiserver client-ca-file)" "$(flag etcd trusted-ca-file)"
  if [ -n "$names_files" ]; then check_named etcd cert-file; check_named kube-apiserver etcd-certfile; fi
}

# check_other_layout CLUSTER_CA ETCD_CA OTHER_CLUSTER_CA OTHER_ETCD_CA ADVICE
check_other_layout() { if [ "$1" = "$3" ] || [ "$2" = "$4" ]; then refuse_unless_forced "$5."; fi; }

# check_named COMPONENT FLAG is for files that are named after a host. They may be links.
check_named() {
  named=$(flag "$1" "$2")
  link=$(readlink "$root$named" || :)
  [ -z "$named" ] || listed "$paths" "$named" || listed "$paths" "${named%/*}/${link##*/}" ||
    refuse_unless_forced "$1 reads $named, which this script does not hold; check the address, and that the node has its name in the installer's inventory."
}

# check_trust PATH KEY_PATH KEYS allows one step of a rotation, either way: a key joins or leaves
# those that are trusted, or another of them signs.
check_trust() {
  if [ ! -f "$root$1" ] || wanted "$1" 2>/dev/null | cmp -s - "$root$1"; then return 0; fi
  present=$(blocks '' <"$root$1" | grep . || :)
  [ -n "$present" ] || return 0
  signer=${present%%"$newline"*} key_tails='' added=''
  for key in $3; do
    key_tails="$key_tails ${key%:*}"
    holds "$present" "${key%:*}" || added="$added $key"
  done
  dropping=$(printf '%s\n' "$present" | grep -vF "$(printf %s "${key_tails# }" | tr ' ' '\n')" || :)
  # shellcheck disable=SC2086 # a word for each
  if ! holds "$present" $key_tails; then
    refuse_unless_forced "$1 has no key in common with this script's, so the script is another cluster's, or a whole rotation away from this node."
  elif ! holds "$present" "${3%%:*}" || ! holds "$signer" $key_tails || { [ -n "$added" ] && [ -n "$dropping" ]; }; then
    refuse_unless_forced "$1 is more than one phase of a rotation away from this script's; run the script of each phase in turn."
  fi
  for key in $added; do
    if grep -qs "${key%:*}" "$state/signers" || earlier "${key#*:}" "$(time_of 1 "$signer")"; then
      refuse_as_older "this script would add an older key to $1, as one from before the end of a rotation does."
    fi
  done
  if [ -e "$root/etc/etcd-events.env" ] && [ "$1" = "$(flag etcd trusted-ca-file)" ]; then
    refuse_unless_forced "etcd-events reads $1 too, and this script would not restart it; do that yourself straight afterwards."
  fi
  if [ -n "$dropping" ]; then each_kubeadm_file check_issuer "$1"; fi
  check_stray_key "$1" "$2" "${3%%:*}"
}

# check_issuer CHANGED_CA PATH NEEDED RESTARTS CA_PATH KEY_IDS. The kubelet gets a new certificate anyway.
check_issuer() {
  [ "$5" = "$1" ] && [ -n "$3" ] && [ "$2" != /etc/kubernetes/kubelet.conf ] || return 0
  own=$(certificate_in "$root$2")
  [ -z "$own" ] || issued_by "$own" "$6" ||
    refuse_unless_forced "$2 is kubeadm's, and from a CA that this script drops; on every control plane, first run \`kubeadm certs renew all\`, and then the last phase's script with K8SPKI_ALSO_RESTART='kube-controller-manager kube-scheduler'."
}

# check_stray_key PATH KEY_PATH TAIL: a key that the bundle does not manage must not end up beside another's certificate.
check_stray_key() {
  if [ ! -f "$root$2" ] || listed "$paths" "$2" || holds "$signer" "$3"; then return 0; fi
  if dropped "$2" "$2" && [ -z "$(in_use "$2")" ]; then return 0; fi
  holds "$(blocks 'PRIVATE KEY' <"$root$2")" "$3" ||
    refuse_unless_forced "$2 is on this node, and is not the key of the new $1; deliver the CA keys, or remove it."
}

check_signer() {
  if [ "$(flag kube-controller-manager cluster-signing-cert-file)" = "$pki/ca.crt" ] && ! listed "$paths" "$pki/ca-signing.crt" &&
    [ "$(wanted "$pki/ca.crt" | grep -c 'BEGIN CERTIFICATE')" -gt 1 ]; then
    refuse_unless_forced "the controller manager signs with ca.crt, and would exit on the two certificates that it is to hold; deliver the CA keys."
  fi
}

# check_age PATH START END TAIL. `kubeadm upgrade` reissues leaves, and those are no sign of a later apply.
check_age() {
  if [ ! -f "$root$1" ] || wanted "$1" 2>/dev/null | cmp -s - "$root$1"; then return 0; fi
  own=$(certificate_in "$root$1")
  [ -n "$own" ] || return 0
  if earlier "$3" "$today"; then
    refuse_unless_forced "this script's $1 has expired; apply again, and use that script."
  elif earlier "$today" "$2"; then
    refuse_unless_forced "this script's $1 is not valid yet; check this node's clock, and that of the machine which ran Terraform."
  elif earlier "$2" "$(time_of 1 "$own")" && if [ -n "$4" ]; then holds "$own" "$4"; else ! made_by_kubeadm "$own"; fi; then
    refuse_as_older "$1 on this node was issued later than this script's."
  fi
}

check_bundle() {
  today=$(now)
  each_trust check_trust
  check_role
  check_layout
  check_name
  check_signer
  each_certificate check_age
  check_components
}
