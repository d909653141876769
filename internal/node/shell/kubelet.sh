# shellcheck shell=sh
# Removes the certificates that a kubelet requested itself, since it prefers them to any that it is given. The kubelet
# finds each through a link, and insists on a link, so they cannot be staged like other files.
#
# $pending/aside holds the links. kubelet-bootstrap there says that we wrote bootstrap-kubelet.conf,
# and kubelet-client.pem is a copy of the old certificate, with which the kubelet asks for another.

own_certificate=$root$kubelet_pki/kubelet-client-current.pem

# set_aside NAME
set_aside() {
  [ -e "$root$kubelet_pki/$1" ] || [ -L "$root$kubelet_pki/$1" ] || return 0
  [ -d "$pending/aside" ] || mkdir "$pending/aside"
  mv -f "$root$kubelet_pki/$1" "$pending/aside/"
}

# begin_enrolment gives the kubelet a way to ask for a certificate, before it loses its own.
begin_enrolment() {
  if [ -n "$enrol" ] && [ "$enrol" != bootstrap ] && [ -e "$own_certificate" ]; then
    : >"$pending/kubelet-bootstrap"
    case $enrol in
      certificate)
        cp "$own_certificate" "$pending/kubelet-client.pem"
        sed 's|^\( *client-[a-z]*\)\(-data\)\{0,1\}: .*|\1: /var/lib/k8spki/pending/kubelet-client.pem|' "$config/kubelet.conf" ;;
      admin) cat "$config/admin.conf" ;;
      token) token_kubeconfig ;;
    esac >"$config/bootstrap-kubelet.conf"
  fi
  for link in $aside; do set_aside "$link"; done
}

finish_enrolment() {
  fault="it got no new certificate; see \`kubectl get csr\`"
  [ -z "$enrol" ] || within "$timeout" test -e "$own_certificate" || return 1
  if [ -e "$pending/kubelet-bootstrap" ]; then rm -f "$config/bootstrap-kubelet.conf"; fi
}

undo_enrolment() {
  for link in "$pending"/aside/*; do
    if { [ -L "$link" ] || [ -e "$link" ]; } && [ ! -e "$root$kubelet_pki/${link##*/}" ]; then mv -f "$link" "$root$kubelet_pki/"; fi
  done
  if [ -e "$pending/kubelet-bootstrap" ]; then rm -f "$config/bootstrap-kubelet.conf"; fi
}
