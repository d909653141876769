# shellcheck shell=sh disable=SC2034
# How many seconds kubeadm.sh may wait, and for a host that joins a running etcd, its members.
patience='' members=''
