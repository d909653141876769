# shellcheck shell=sh
# Runs the node's kubeadm command. A marker file stays until that succeeds, so that a later observation does not take
# the kubelet's configuration as proof of a join.
. ./base.sh
. ./heartbeat.sh
. ./given/join.sh

umask 022
mkdir -p "$state"
grep -q k8spki-unfinished "$config/kubeadm.sh" || : >"$state/joining"
# Under the first revision, kubeadm init prints a token on standard output.
K8SPKI_WAIT=$patience K8SPKI_ETCD_MEMBERS=$members "$config/kubeadm.sh" >/dev/null
rm -f "$state/joining"
