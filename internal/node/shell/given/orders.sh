# shellcheck shell=sh disable=SC2034
# The orders that library.sh carries out. orders.go writes these anew, and this file is in no script.

# The bundle's fingerprint, or empty if the orders bring only a part of the bundle.
fingerprint=''
# Lists of paths, one on each line, with \n for a line break in it and \\ for a backslash: the bundle's
# files, those that earlier bundles delivered, those of them that stay all the same (each after a line
# break), and other files that the orders change.
paths='' delivered='' retained='' edited=''
# The tails of the keys that sign. given/bundle.sh says what a tail is.
signers=''
# Not empty if the orders change anything.
changed=''
# In the order in which they restart.
components=''
# The kubelet's folder for its own certificates, and the links in it to take away.
kubelet_pki='' aside=''
# How the kubelet logs in to ask for a new certificate, if it needs one: with its old certificate, with admin
# (admin.conf), with token (what token_kubeconfig prints), or with the bootstrap-kubelet.conf that is there.
enrol=''
token_kubeconfig() { :; }
# The batch of keys.sh whose keys stage_key takes, if any.
key_batch=''

# describe COMPONENT sets those of these that differ from select_component's defaults:
#   runner     kubelet (a static pod) or systemd    data_dir   etcd's
#   pause      the seconds between two signals      pod        NAMESPACE_NAME, if it is no component of Kubernetes
#   arguments  those of its new manifest, one on each line
describe() { :; }
# each_check COMPONENT COMMAND runs COMMAND KIND FAULT, followed by the arguments of probe, for each check.
# KIND is health, served, peer (etcd's port for its peers), proof, or restored (health with the old files).
each_check() { :; }
# lacks_quorum succeeds if the node's etcd is not healthy.
lacks_quorum() { :; }
# stage_orders calls stage, stage_key, stage_fields, stage_copy, stage_removal and schedule.
stage_orders() { :; }
# each_expected COMMAND runs COMMAND PATH DIGEST for each file from whose content an order was made.
each_expected() { :; }
