# shellcheck shell=sh disable=SC2034
# What renew.go knows about one bundle. It writes these anew, and this file is in no script.
#
# A key's tail is the end of its public half in hex, which its certificates and its private key
# hold too. Times are YYYYMMDDhhmmss in UTC.

# As in given/orders.sh.
fingerprint='' paths='' signers='' components='' kubelet_pki=''
# control-plane, worker or etcd.
role=''
# The installer's directory for kubeadm's certificates, and its own configuration for the kubelet, if it has one.
pki='' installers_kubelet_config=''
# Not empty if a playbook owns the kubelet's server, and if some files are named after the node.
playbook='' names_files=''
# The node's name if the bundle tells it, and the common name that it has in certificates, in hex.
node='' common_name=''
# The key identifier of the cluster CA that signs, and those of all that are trusted.
signer_id='' trusted_ids=''
# The paths of the certificates without which a component cannot work, one on each line.
expiring=''
# The installer's copies and backups of credentials, one on each line, and the copy of admin.conf that the node must have, if any.
installers_files='' admin_stand_in=''

# Each of these runs its arguments as a command, once for each row, with the row after them.

# PATH MODE ENCODING CONTENT RESTARTS RELOADS OWNER. RESTARTS and RELOADS list components, and
# OWNER is USER:GROUP, or empty for any.
each_file() { :; }
# PATH START END TAIL for the first certificate in a file. Only a CA has a tail.
each_certificate() { :; }
# PATH KEY_PATH TAIL:START..., for each list of trusted keys. The first one signs.
each_trust() { :; }
# COMPONENT PATH PIN FLAG, for the certificates that a server shows.
each_served() { :; }
# PATH NEEDED RESTARTS CA_PATH KEY_IDS, for the credentials that the bundle leaves to kubeadm.
each_kubeadm_file() { :; }
# CLUSTER_CA ETCD_CA ADVICE, for each other installer.
each_other_layout() { :; }
# PATH, for each place where the installer may keep a copy of admin.conf.
each_admin_copy() { :; }
# PATH BACKUP, for each credential that the installer saves.
each_backup() { :; }
