# shellcheck shell=sh
# Compares the node with the bundle, and stages what differs. With K8SPKI_CHECK=1 it only reports.

changed='' retained='' enrol='' aside=''
signers_manifest=/etc/kubernetes/manifests/kube-controller-manager.yaml
edited=$signers_manifest${installers_files:+$newline}$installers_files

# differs NAME HOW reports what a run changes, and succeeds if it is to do so now.
differs() {
  changed=yes
  if [ "$checking" = 1 ]; then printf '%s %s\n' "$1" "$2" | tr '\n' ' ' | sed 's/ $//'; echo; return 1; fi
  say "$1 $2"
}

# wanted PATH prints a file of the bundle, if it has that one.
wanted() (
  print_file() { if [ "$2" = "$1" ]; then decode "$4" "$5"; fi; }
  each_file print_file "$1"
)

token_kubeconfig() { wanted /etc/kubernetes/bootstrap-kubelet.conf; }

# delivered_paths lists what bundles have put on this node. A node that has run no script has no
# record, and then only these files show by themselves that they came with its user-data.
delivered_paths() {
  if [ -e "$state/files" ]; then cat "$state/files"; return; fi
  if [ -e "$root$pki/ca-signing.crt" ]; then
    printf '%s\n' "$pki/ca-signing.crt" "$pki/ca.key"
    if [ -e "$config/kubeadm.sh" ]; then printf '%s\n' "$pki/etcd/ca.key" "$pki/front-proxy-ca.key"; fi
  fi
  # The module gives it to the founding node, unless kubeadm is to issue everything there.
  if [ -e "$config/kubeadm.sh" ] && [ -e "$root$pki/kubelet.crt" ] && [ -e "$config/super-admin.conf" ]; then
    if grep -qs InitConfiguration "$config/kubeadm.yaml" || ! made_by_kubeadm "$(certificate_in "$config/super-admin.conf")"; then
      echo /etc/kubernetes/super-admin.conf
    fi
  fi
}

# compare PATH MODE ENCODING CONTENT RESTARTS RELOADS [OWNER]
compare() {
  locate "$1"
  mode=$2 owner=${7:-} how=''
  # The installer makes the user, and may not have run yet.
  if [ -n "$owner" ] && ! grep -qs "^${owner%:*}:" "$root/etc/passwd"; then owner=''; fi
  if [ -e "$file" ]; then
    # Never loosen the mode: nobody gains the right to read or write the file, or to run one that they cannot read.
    present_mode=$(stat -L -c %a "$file")
    withheld=$((066 & ~0$present_mode))
    mode=$(printf %o $((0$2 & ~withheld & ~((withheld & 044) >> 2))))
  fi
  if [ ! -e "$file" ]; then
    how="is missing"
  elif ! decode "$3" "$4" 2>/dev/null | cmp -s - "$file"; then
    how="has other content"
  elif [ "$present_mode" != "$mode" ]; then
    how="has another mode than $mode"
  elif [ -n "$owner" ] && [ "$(stat -L -c %U:%G "$file")" != "$owner" ]; then
    how="has another owner than $owner"
  fi
  if [ -z "$how" ] || ! differs "$1" "$how"; then return 0; fi
  case $how in
    is* | *content)
      for reader in $5; do schedule restart "$reader"; done
      for reader in $6; do schedule check "$reader"; done
      if listed "$expiring" "$1" && expired "$(certificate_in "$file")"; then : >"$pending/expired"; fi ;;
  esac
  stage "$1" "$mode" "$3" "$4" "$owner"
}

compare_file() {
  case $1 in
    # kubeadm deletes it once the node has joined.
    /etc/kubernetes/bootstrap-kubelet.conf) if [ -e "$config/kubelet.conf" ]; then return 0; fi ;;
    /etc/kubernetes/kubelet.conf) if keeps_kubelet_conf; then compare_trust "$1" kubelet "$2"; return; fi ;;
  esac
  compare "$@"
}

# compare_trust PATH RESTARTS [MODE] brings the CA in a kubeconfig up to date, and in the kubelet's the server too.
compare_trust() {
  data=$(wanted "$pki/ca.crt" | base64 | tr -d '\n') server=''
  if [ "$2" = kubelet ]; then
    ours=$(wanted /etc/kubernetes/kubelet.conf; token_kubeconfig)
    if [ -n "$ours" ]; then data=$(printf '%s\n' "$ours" | field certificate-authority-data); fi
    # kubeadm may have pointed a control plane's kubelet at the API server beside it, and a playbook any at its own proxy.
    if [ -z "$playbook" ] && { [ "$(field server <"$root$1")" != "$(server_of kube-apiserver)" ] || [ "$role" != control-plane ]; }; then
      server=$(printf '%s\n' "$ours" | field server)
    fi
  fi
  content=$(with_fields "$root$1" "$data" "$server" && echo .)
  compare "$1" "${3:-$(stat -L -c %a "$root$1")}" text "${content%.}" "$2" ''
}

# follow_ca PATH NEEDED RESTARTS passes over a kubeconfig that trusts some other CA, such as a proxy's.
follow_ca() {
  case $1 in *.conf) ;; *) return 0 ;; esac
  if [ ! -f "$root$1" ] || [ "$1" = /etc/kubernetes/bootstrap-kubelet.conf ] || dropped "$1" "$1"; then return 0; fi
  embedded=$(field certificate-authority-data <"$root$1" | base64 -d 2>/dev/null | blocks CERTIFICATE)
  # shellcheck disable=SC2046 # a word for each
  if [ "$3" = kubelet ] || holds "$embedded" $(each_trust print_marks "$pki/ca.crt"); then compare_trust "$1" "$3"; fi
}
print_marks() {
  if [ "$2" = "$1" ]; then for key in $4; do echo "${key%:*}"; done; fi
}

# in_use PATH prints the files that start a component and name this one.
in_use() {
  grep -lsF -- "$1" "$config"/manifests/* "$root/var/lib/kubelet/kubeadm-flags.env" "$kubelet_config" "$etcd_settings" | tr '\n' ' '
}

# dropped PATH LINE succeeds for a file that a bundle delivered, and that neither this one holds
# nor kubeadm now has to provide.
dropped() (
  is_needed() { if [ "$2" = "$1" ] && [ -n "$3" ]; then exit 1; fi; }
  each_kubeadm_file is_needed "$1"
  listed "$delivered" "$2" && ! listed "$paths" "$2" && [ -f "$root$1" ]
)

compare_delivered() {
  [ "$1" != "$admin_stand_in" ] && dropped "$1" "$2" || return 0
  users=$(in_use "$1")
  if [ -n "$users" ]; then
    retained=$retained$newline$2
    say "$1 is no longer in the bundle, but stays while it is named in ${users% }"
  elif differs "$1" "is no longer in the bundle"; then
    stage_removal "$1"
  fi
}

# is_replaced PATH succeeds if the bundle has other content for a file.
is_replaced() { listed "$paths" "$1" && ! wanted "$1" 2>/dev/null | cmp -s - "$root$1"; }

# compare_admin_copy PATH leaves alone a kubeconfig that is someone's own.
compare_admin_copy() {
  if cmp -s "$root$1" "$config/admin.conf"; then
    [ ! -L "$root$1" ] && is_replaced /etc/kubernetes/admin.conf || return 0
  else
    [ "$1" = "$admin_stand_in" ] && { [ ! -e "$root$1" ] || listed "$delivered" "$1"; } || return 0
  fi
  if differs "$1" "is to be a copy of admin.conf"; then stage_copy "$1" /etc/kubernetes/admin.conf; fi
}

# compare_backup PATH BACKUP
compare_backup() {
  [ -f "$root$2" ] && is_replaced "$1" && [ -z "$(in_use "$2")" ] || return 0
  if [ "$1" = /etc/kubernetes/kubelet.conf ] && keeps_kubelet_conf; then return 0; fi
  if differs "$2" "is a backup of what is replaced"; then stage_removal "$2"; fi
}

# The signer exits on a file with two certificates, and plain kubeadm gives it ca.crt.
compare_signer() {
  [ -z "${K8SPKI_RESTART:-}" ] && [ "$(flag kube-controller-manager cluster-signing-cert-file)" = "$pki/ca.crt" ] &&
    listed "$paths" "$pki/ca-signing.crt" && [ "$(wanted "$pki/ca.crt" | grep -c 'BEGIN CERTIFICATE')" -gt 1 ] &&
    differs kube-controller-manager "signs with ca.crt, which is to hold two CAs" || return 0
  stage_output "$signers_manifest" "$(stat -L -c %a "$root$signers_manifest")" '' sed "s|\(--cluster-signing-cert-file=$pki/\)ca.crt|\1ca-signing.crt|" "$root$signers_manifest"
  schedule replace kube-controller-manager
}

# compare_served COMPONENT PATH PIN FLAG runs before any file has changed.
compare_served() {
  [ -z "${K8SPKI_HEALTH:-}" ] && is_given "$1" "$2" "$4" || return 0
  handshake "$@" probe && status=0 || status=$?
  locate "$2"
  if [ "$status" = 90 ]; then
    if [ "$checking" = 1 ] || [ ! -e "$work/changed/$name" ]; then differs "$1" "does not serve $2" || return 0; fi
    schedule check "$1"
  elif [ "$status" = 0 ] && [ "$checking" != 1 ] && [ -e "$work/changed/$name" ] && ! cmp -s "$work/new/$name" "$file"; then
    # A new certificate for the same key, whose arrival no handshake would show.
    schedule restart "$1"
  fi
}

# needs_certificate succeeds if the kubelet must replace the certificate that it requested itself. Until that one
# expires, the kubelet prefers it to any in kubelet.conf.
needs_certificate() {
  select_component kubelet
  [ "$runner" = systemd ] && [ "$role" != etcd ] || return 1
  if [ -L "$pending/aside/${own_certificate##*/}" ] && [ ! -e "$own_certificate" ]; then return 0; fi
  own=$(certificate_in "$own_certificate")
  [ -n "$own" ] && { expired "$own" || ! issued_by "$own" "$signer_id"; }
}

# A kubelet that has a good certificate of its own keeps it.
keeps_kubelet_conf() { grep -qs '^ *client-certificate: ' "$config/kubelet.conf" && ! needs_certificate; }

compare_kubelet() {
  needs_certificate || return 0
  differs kubelet "has a certificate of its own that has expired, or is not from the CA that signs" || return 0
  schedule restart kubelet
  own=$(certificate_in "$own_certificate") aside=${own_certificate##*/}
  if expired "$own"; then : >"$pending/expired"; fi
  if listed "$paths" /etc/kubernetes/kubelet.conf; then
    return 0
  elif ! expired "$own" && issued_by "$own" "$trusted_ids"; then
    enrol=certificate
  elif [ -e "$config/bootstrap-kubelet.conf" ] && [ ! -e "$pending/kubelet-bootstrap" ] && expired "$own"; then
    enrol=bootstrap
  elif [ "$role" = control-plane ]; then
    enrol='admin'
  else
    enrol=token
  fi
}

stage_orders() {
  each_file compare_file
  each_kubeadm_file follow_ca
  each_line "$delivered" compare_delivered
  each_admin_copy compare_admin_copy
  each_backup compare_backup
  compare_signer
  each_served compare_served
  compare_kubelet
  for component in $components; do
    if [ "$checking" != 1 ]; then
      if holds " ${K8SPKI_ALSO_RESTART:-} " " $component "; then schedule restart "$component"; fi
    elif [ -e "$pending/$component.check" ]; then
      differs "$component" "waits for an earlier run to be finished" || :
    fi
  done
}
