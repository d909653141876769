#!/usr/bin/env bash
# Usage: containers.sh DEBIAN VERSION KUBEADM PROGRAM...
# Makes one container image that holds the programs, under every name that kubeadm asks for and as
# lab.test/tools. It leaves in the current directory "names", and "store", which is containerd's
# folder with the image unpacked, so that no node has to spend its first minute on that.
set -euo pipefail
umask 022
debian=$1 version=$2 kubeadm=$3

mkdir -p root/usr/{bin,sbin,lib,lib64,local/bin} root/{etc,run}
mkdir -m 1777 root/tmp
ln -s usr/{bin,sbin,lib,lib64} root/
files=(/usr/bin/{sh,cat,curl,ls,sed,sleep} /usr/sbin/{conntrack,xtables-nft-multi} "/$(cd "$debian" && echo usr/lib/*/xtables)")
# shellcheck disable=SC2016 # for the inner shell
for file in "${files[@]}" $(chroot "$debian" sh -c 'ldd $(find -L "$@" -type f)' sh "${files[@]}" | grep -oP '/\S+(?= \(0x)' | sort -u) \
  "/$(cd "$debian" && echo usr/lib/*/libresolv.so.2)" "/$(cd "$debian" && echo usr/lib/*/libpthread.so.0)" "/$(cd "$debian" && echo usr/lib/*/libdl.so.2)"; do
  chroot "$debian" tar -ch -C / "${file#/}" | tar -x --keep-directory-symlink -C root
done
for file in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "root/usr/sbin/$file"; done
cp "${@:4}" root/usr/bin/

install -m 755 /dev/stdin root/usr/bin/pause <<'END'
#!/bin/sh
trap 'exit 0' INT TERM
sleep infinity & wait
END
install -m 755 /dev/stdin root/usr/local/bin/kube-proxy <<'END'
#!/bin/sh
# A node cannot resize the host's conntrack table, so kube-proxy must not try. The last --config wins.
sed 's/maxPerCore:.*/maxPerCore: 0/' /var/lib/kube-proxy/config.conf >/tmp/config.conf
exec /usr/bin/kube-proxy "$@" --config=/tmp/config.conf
END

tar -cf layer.tar -C root .
"$kubeadm" config images list --kubernetes-version "$version" >names
cat >config.json <<END
{"architecture": "$(chroot "$debian" dpkg --print-architecture)", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"], "Cmd": ["pause"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -c-64)"]}}
END
cat >manifest.json <<END
[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [$(sed 's/.*/"&",/' names) "lab.test/tools:latest"]}]
END

# Debian's own containerd does the unpacking. It ends with the namespaces.
mkdir store
# shellcheck disable=SC2016 # for the inner shells
tar -c manifest.json config.json layer.tar | unshare --mount --net --pid --fork sh -ec '
  mount -t overlay overlay -o "lowerdir=$1:$PWD/root" root
  mount --bind store root/mnt
  mount -t tmpfs tmpfs root/run
  mount -t proc proc root/proc
  exec chroot root sh -ec "
    containerd --config /dev/null --root /mnt --log-level fatal &
    ctr --connect-timeout 60s --namespace k8s.io images import -
    kill \$!
    wait"' sh "$debian"
rm -r root layer.tar config.json manifest.json
