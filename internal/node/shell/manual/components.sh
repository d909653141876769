# shellcheck shell=sh
# Describes the node's components to library.sh, from its manifests and settings.

manifest_of() { manifest=$config/manifests/$1.yaml; }

# Where etcd is a systemd unit, its flags are variables in this file.
etcd_settings=$root/etc/etcd.env

# flag COMPONENT NAME prints the first item of a flag's last value, in a static pod or in etcd's unit.
flag() {
  manifest_of "$1"
  if [ -f "$manifest" ]; then
    sed -n "s/^[ \"'-]*--$2=\([^,\"' ]*\).*/\1/p" "$manifest"
  elif [ "$1" = etcd ] && [ -f "$etcd_settings" ]; then
    sed -n "s/^ETCD_$(echo "$2" | tr a-z- A-Z_)=[\"']*\([^,\"' ]*\).*/\1/p" "$etcd_settings"
  fi | sed -n '$p'
}

kubelet_config=$root/var/lib/kubelet/config.yaml
if [ -f "$root$installers_kubelet_config" ]; then kubelet_config=$root$installers_kubelet_config; fi

kubelet_setting() { { field "$1" <"$kubelet_config"; } 2>/dev/null || :; }

describe() {
  manifest_of "$1"
  if [ -f "$manifest" ]; then
    runner=kubelet
  elif systemctl is-active --quiet "$1" 2>/dev/null; then
    runner=systemd
  elif [ "$1" = kubelet ]; then
    # Its unit is enabled long before the node joins. A playbook may join a worker without kubeadm.
    if { [ -e "$root/var/lib/kubelet/config.yaml" ] || { [ "$role" = worker ] && [ -e "$kubelet_config" ]; }; } && command -v systemctl >/dev/null; then runner=systemd; fi
  elif systemctl is-enabled --quiet "$1" 2>/dev/null; then
    runner=systemd
  fi
  case $1 in
    etcd) data_dir=$(flag etcd data-dir) ;;
    kube-apiserver) if [ -n "$(flag "$1" shutdown-delay-duration)" ]; then pause=35; fi ;;
  esac
}

# https_url HOST PORT
https_url() {
  case $1 in
    '' | 0.0.0.0) echo "https://127.0.0.1:$2" ;;
    ::) echo "https://[::1]:$2" ;;
    *:*) echo "https://[$1]:$2" ;;
    *) echo "https://$1:$2" ;;
  esac
}

# server_of COMPONENT [FLAG] prints the URL at which it serves that flag's certificate.
server_of() (
  host=$(flag "$1" bind-address) port=$(flag "$1" secure-port)
  case $1:${2:-} in
    etcd:peer-cert-file) flag etcd listen-peer-urls ;;
    etcd:*) flag etcd listen-client-urls ;;
    kube-apiserver:*)
      case $host in '' | 0.0.0.0 | ::) host=$(flag "$1" advertise-address) ;; esac
      https_url "$host" "${port:-6443}" ;;
    kube-controller-manager:*) https_url "$host" "${port:-10257}" ;;
    kube-scheduler:*) https_url "$host" "${port:-10259}" ;;
    kubelet:*) port=$(kubelet_setting port); https_url "$(kubelet_setting address)" "${port:-10250}" ;;
  esac
)

key_of() { case $1 in *.pem) echo "${1%.pem}-key.pem" ;; *) echo "${1%.crt}.key" ;; esac; }

# Like the kubelet's probes these verify no chain: what a server shows is compared with the bundle instead.
each_check() {
  holds "$kinds" ' proof ' || each_health_check "$@"
  each_served each_served_check "$@"
}

each_health_check() {
  client=''
  case $1 in
    etcd)
      client=$(flag etcd cert-file) url=$(flag etcd listen-metrics-urls)
      url=${url:-$(server_of etcd)}
      url=${url:-http://127.0.0.1:2381}/health ;;
    kube-apiserver) client=$pki/apiserver-kubelet-client.crt url=$(server_of "$1")/readyz ;;
    kubelet)
      port=$(kubelet_setting healthzPort)
      [ "$port" != 0 ] || return 0
      url=$(https_url "$(kubelet_setting healthzBindAddress)" "${port:-10248}")
      url=http${url#https}/healthz ;;
    kube-proxy) url=http://127.0.0.1:10256/healthz ;;
    *) url=$(server_of "$1")/healthz ;;
  esac
  for kind in health restored; do
    "$2" "$kind" "it fails its health check at $url" '' "$client" "$(key_of "$client")" "$url" --insecure --fail
  done
}

# each_served_check WANTED_COMPONENT COMMAND COMPONENT PATH PIN FLAG
each_served_check() {
  kind=served
  if [ "$6" = peer-cert-file ]; then kind=peer; fi
  if [ "$3" = "$1" ] && holds "$kinds" " $kind " && is_given "$3" "$4" "$6"; then handshake "$3" "$4" "$5" "$6" "$2" "$kind" "it does not serve $4"; fi
}

# is_given COMPONENT PATH FLAG: a node from plain kubeadm does not tell its kubelet of ours, for one.
is_given() {
  if [ "$1" = kubelet ]; then
    grep -qsF -- "$2" "$root/var/lib/kubelet/kubeadm-flags.env" "$kubelet_config"
  else
    [ "$(flag "$1" "$3")" = "$2" ]
  fi
}

# handshake COMPONENT PATH PIN FLAG COMMAND... gives the command the arguments of a probe, whose
# status is 90 if the server shows another key.
handshake() {
  client='' url=$(server_of "$1" "$4")/version pin=$3
  if [ "$1" = etcd ]; then client=$2; fi
  shift 4
  "$@" '' "$client" "$(key_of "$client")" "$url" --insecure --pinnedpubkey "sha256//$pin"
}

lacks_quorum() { { [ -f "$config/manifests/etcd.yaml" ] || [ -f "$etcd_settings" ]; } && ! healthy etcd; }
