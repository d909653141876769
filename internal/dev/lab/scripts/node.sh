#!/usr/bin/env bash
# Usage: node.sh CONTAINERS PROGRAM...
# Writes into the current directory what turns plain Debian into a node.
set -euo pipefail
umask 022
units=etc/systemd/system

put() { install -D -m 644 /dev/stdin "$1"; }

install -D -t usr/bin "${@:2}"

put etc/cloud/cloud.cfg.d/99_lab.cfg <<'END'
# NoCloud alone, so that no metadata address is ever probed.
datasource_list: [ NoCloud ]
datasource: { NoCloud: { fs_label: null } }
network: { config: disabled }
locale: false
disable_root: false
# cloud-init must not resize the host's disk, nor replace the host key that the lab has made.
growpart: { mode: "off" }
resize_rootfs: false
ssh_deletekeys: false
ssh_genkeytypes: [ ed25519 ]
END

put etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$(grep /pause: "$1/names")"
  restrict_oom_score_adj = true # lowering a score takes CAP_SYS_RESOURCE
  disable_apparmor = true # its profiles are the machine's
  cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.SystemdCgroup = true
END

put $units/cloud-final.service.d/lab.conf <<'END'
[Unit]
After=containerd.service
END

# The contract between kubeadm and the kubelet's unit, and a folder for the lab's own settings.
put $units/kubelet.service <<'END'
[Unit]
Description=kubelet
After=containerd.service
StartLimitIntervalSec=0
ConditionPathExists=/var/lib/kubelet/config.yaml

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=kubelet --config=/var/lib/kubelet/config.yaml --config-dir=/etc/kubelet.d \
  --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
END
mkdir -p $units/multi-user.target.wants
ln -s ../kubelet.service $units/multi-user.target.wants/

put etc/kubelet.d/lab.conf <<'END'
# The kubelet must ignore the host's swap and disk usage. An image that it collected could never be pulled again.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: { nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0% }
END

put etc/systemd/system.conf.d/lab.conf <<'END'
[Manager]
DefaultTimeoutStopSec=5
END

# These would act on the machine's kernel or disk, or have nothing to act on.
for unit in systemd-{udevd,udev-trigger,sysctl,modules-load,binfmt,remount-fs,pstore}.service \
  systemd-{udevd-control,udevd-kernel,journald-audit}.socket {modprobe@,kmod-static-nodes,console-getty,networking,e2scrub_reap}.service \
  {sys-kernel-{config,debug,tracing},sys-fs-fuse-connections,dev-hugepages}.mount proc-sys-fs-binfmt_misc.automount \
  {apt-daily,apt-daily-upgrade,e2scrub_all,fstrim}.timer getty.target; do
  ln -s /dev/null "$units/$unit"
done
