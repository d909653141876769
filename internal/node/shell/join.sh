# shellcheck shell=sh
# Runs the node's kubeadm command. The mark tells a later observation that a kubelet's configuration
# is only from an attempt.
. ./base.sh
. ./heartbeat.sh
. ./given/join.sh

umask 022
mkdir -p "$state"
grep -q k8spki-unfinished "$config/kubeadm.sh" || : >"$state/joining"
# Under the first revision, kubeadm init prints a token on standard output.
K8SPKI_WAIT=$patience K8SPKI_ETCD_MEMBERS=$members "$config/kubeadm.sh" >/dev/null
rm -f "$state/joining"
