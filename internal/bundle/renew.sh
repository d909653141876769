#!/bin/sh
# shellcheck disable=SC1003,SC1078,SC1079,SC1112,SC2016,SC2317,SC2329
#
# Brings a running node's files up to date. renew.go fills in the three lists.
#
# A certificate and its key are two files, and rename(2) moves one. So each directory
# changes through a link, as the kubelet's volumes do. In DIR/.k8spki:
#
#   new/  the changed files as they should be     now/      as they are at this moment
#   old/  as they were before the first attempt   changed/  an empty mark for each
#
# Each changed file becomes a link to .k8spki/live/NAME, with live pointing at now/. One
# rename points live at new/ (or at old/, to go back), and then the links become plain
# files again. Wherever the script dies, the directory shows all of one set, and the marks
# tell the next run what is left to restart. Staged names begin with "f", so that * finds
# dot files too.

# The braces make the shell read the whole script before running any of it: it may arrive
# on standard input, cut short.
{
set -eu +x
umask 077
root=${K8SPKI_ROOT:-}
components='etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy'

# each_file COMMAND runs COMMAND READERS PATH MODE ENCODING CONTENT for every file.
each_file() {
  : FILES
}

# each_directory COMMAND... runs COMMAND... DIR for every directory.
each_directory() {
  : DIRECTORIES
}

# The CAs whose keys the bundle does not hold, without ".crt".
keyless_cas=

say() { echo "k8spki: $*" >&2; }
decode() { printf %s "$2" | if [ "$1" = base64 ]; then base64 -d; else cat; fi; }

restart() {
  if [ -n "${K8SPKI_RESTART:-}" ]; then
    sh -c "$K8SPKI_RESTART" k8spki "$1"
  elif [ "$1" = kubelet ] || [ "$1" = kube-proxy ]; then
    systemctl restart "$1"
  else
    # The kubelet starts a static pod's container again once it has stopped.
    ids=$(crictl ps --quiet --name "^$1\$") || return 1
    for id in $ids; do crictl stop --timeout 30 "$id" >/dev/null || return 1; done
  fi
}

healthy() {
  if [ -n "${K8SPKI_HEALTH:-}" ]; then
    sh -c "$K8SPKI_HEALTH" k8spki "$1"
    return
  fi
  case $1 in
    etcd) url=http://127.0.0.1:2381/health ;;
    kube-apiserver)
      port=$(sed -n 's/.*--secure-port=\([0-9]*\).*/\1/p' "$root/etc/kubernetes/manifests/kube-apiserver.yaml")
      url=https://127.0.0.1:${port:-6443}/readyz ;;
    kube-controller-manager) url=https://127.0.0.1:10257/healthz ;;
    kube-scheduler) url=https://127.0.0.1:10259/healthz ;;
    kubelet) url=http://127.0.0.1:10248/healthz ;;
    *) url=http://127.0.0.1:10256/healthz ;;
  esac
  curl --fail --silent --insecure --noproxy '*' --max-time 5 "$url"
}

# Descriptor 9 holds the lock, which a restarted daemon must not inherit.
cycle() {
  say "restarting $1"
  restart "$1" </dev/null 9>&- || return 1
  deadline=$(($(date +%s) + ${K8SPKI_TIMEOUT:-180}))
  until healthy "$1" </dev/null >/dev/null 2>&1 9>&-; do
    [ "$(date +%s)" -lt "$deadline" ] || return 1
    sleep 1
  done
}

# A key that the bundle does not manage must not end up beside another CA's certificate.
check_stray_key() {
  for ca in $keyless_cas; do
    [ "$2" = "$ca.crt" ] && [ -e "$root$ca.key" ] || continue
    decode "$4" "$5" | cmp -s - "$root$2" && continue
    have=$(openssl pkey -pubout -in "$root$ca.key") || have=
    [ -n "$have" ] && [ "$have" = "$(decode "$4" "$5" | openssl x509 -noout -pubkey)" ] && continue
    say "$ca.key is on this node, and openssl does not find it to be the key of the new $2; deliver the CA keys, or remove it. Nothing was changed."
    exit 1
  done
}

# Once a kubelet has its own certificate, kubeadm points kubelet.conf at that file, and
# deletes bootstrap-kubelet.conf.
kubelet_owns() {
  case $1 in
    /etc/kubernetes/kubelet.conf) grep -qs '^ *client-certificate: ' "$root$1" ;;
    /etc/kubernetes/bootstrap-kubelet.conf) [ -e "$root/etc/kubernetes/kubelet.conf" ] ;;
    *) return 1 ;;
  esac
}

stage() {
  file=$root$2 work=$root${2%/*}/.k8spki name=f${2##*/}
  if [ ! -e "$work/changed/$name" ]; then
    if kubelet_owns "$2" || decode "$4" "$5" | cmp -s - "$file"; then return; fi
    (umask 022; mkdir -p "${file%/*}/" "$work/new" "$work/old" "$work/now" "$work/changed")
    if [ -e "$file" ]; then cp -p "$file" "$work/old/$name"; fi
  fi
  rm -f "$work/new/$name"
  decode "$4" "$5" >"$work/new/$name"
  chmod "$3" "$work/new/$name"
  : >"$work/changed/$name"
  say "updating $2"
  readers="$readers $1 "
  changed=yes
}

# place DIR NAME TO renames DIR/.k8spki/tmp to TO/NAME. It moves it into the directory, because
# mv would follow a link that it was told to replace.
place() {
  mkdir -p "$1/.k8spki/next"
  mv -f "$1/.k8spki/tmp" "$1/.k8spki/next/$2"
  mv -f "$1/.k8spki/next/$2" "$3/"
}

point() {
  rm -rf "$2/.k8spki/next" "$2/.k8spki/tmp"
  ln -s "$1" "$2/.k8spki/tmp"
  place "$2" live "$2/.k8spki"
}

# settle DIR turns links back into plain files. A link to nothing is a file that did not exist.
settle() {
  for mark in "$1"/.k8spki/changed/*; do
    name=${mark##*/}
    [ -e "$mark" ] && [ -L "$1/${name#f}" ] || continue
    rm -rf "$1/.k8spki/next" "$1/.k8spki/tmp"
    if [ -e "$1/${name#f}" ]; then
      cp -p "$1/${name#f}" "$1/.k8spki/tmp"
      place "$1" "${name#f}" "$1"
    else
      rm -f "$1/${name#f}"
    fi
  done
}

# switch SET DIR makes DIR show new/ or old/.
switch() {
  [ -d "$2/.k8spki/changed" ] || return 0
  point now "$2"
  for mark in "$2"/.k8spki/changed/*; do
    [ -e "$mark" ] || continue
    name=${mark##*/}
    rm -f "$2/.k8spki/now/$name"
    if [ -e "$2/${name#f}" ]; then cp -p "$2/${name#f}" "$2/.k8spki/now/$name"; fi
    ln -s ".k8spki/live/$name" "$2/.k8spki/tmp"
    place "$2" "${name#f}" "$2"
  done
  point "$1" "$2"
  settle "$2"
}

# The rename drops a directory's marks and copies all at once.
clean() {
  rm -rf "$1/.k8spki.done"
  if [ -d "$1/.k8spki" ]; then
    mv "$1/.k8spki" "$1/.k8spki.done"
    rm -rf "$1/.k8spki.done"
  fi
}

(umask 022; mkdir -p "$root/etc/kubernetes")
if command -v flock >/dev/null; then
  exec 9<"$root/etc/kubernetes"
  flock -n 9 || { say "another renewal is running on this node; wait for it"; exit 1; }
fi

readers='' changed='' touched=''
each_directory settle
each_file check_stray_key
each_file stage
if [ -z "$changed" ]; then
  each_directory clean
  say "up to date"
  exit 0
fi
each_directory switch new

for component in $components; do
  case $readers in *" $component "*) ;; *) continue ;; esac
  touched="$touched $component"
  cycle "$component" && continue
  say "$component did not come back healthy; putting the old files back"
  each_directory switch old
  for undo in $touched; do
    cycle "$undo" || say "$undo is not healthy with the old files either; look at its log"
  done
  each_directory clean
  exit 1
done
each_directory clean
say "renewed"
exit 0
}
