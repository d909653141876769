package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

const standIns = `Terraform, the provider, the rollout's scripts, openssl and the four components are real.
	To do without root, three things stand in:
	- a directory for the machine cp-1, and a local shell for SSH;
	- this program for kubeadm: it starts the components on loopback, from the files that the rollout leaves;
	- this program for the kubelet: it restarts them when asked, and registers the Node. No pod runs.`

// The files through which kubeadmScript and actAsKubeadm talk.
const (
	initAsked  = "/init-asked"
	initStatus = "/init-status"
)

// nodeShell stands in for SSH. While the rollout's script "join" runs, kubeadmScript is in the place of the node's own.
const nodeShell = `set -eu
script=$K8SPKI_ROOT/etc/kubernetes/kubeadm.sh input=$(cat)
case $input in *'# k8spki rollout: join'*)
  mv "$script" "$script.real"
  trap 'mv "$script.real" "$script"' EXIT
  install -m 700 kubeadm.sh "$script"
esac
printf '%s\n' "$input" | sh
`

// kubeadmScript takes the place of the module's kubeadm.sh, which works on the real /etc/kubernetes.
const kubeadmScript = `#!/bin/sh
: >"$K8SPKI_ROOT` + initAsked + `"
until [ -s "$K8SPKI_ROOT` + initStatus + `" ]; do
  [ -d "$K8SPKI_ROOT" ] || exit 1
  sleep 1
done
exit "$(cat "$K8SPKI_ROOT` + initStatus + `")"
`

// actAsKubeadm founds the cluster once the rollout runs kubeadmScript. It gives up if the apply ends first.
func (s *stage) actAsKubeadm(ctx context.Context, applied <-chan struct{}) error {
	for !s.has(initAsked) {
		select {
		case <-applied:
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
	status, err := "0", s.found(ctx)
	if err != nil {
		status = "1"
	}
	return errors.Join(err, os.WriteFile(s.node.Path(initStatus), []byte(status), 0o600))
}

func (s *stage) has(path string) bool {
	_, err := os.Stat(s.node.Path(path))
	return err == nil
}

// found is `kubeadm init`.
func (s *stage) found(ctx context.Context) (err error) {
	s.node.Flags = s.flags()
	if s.cluster, err = controlplane.Start(ctx, s.port, []*controlplane.Node{s.node}, components...); err != nil {
		return err
	}
	return errors.Join(s.node.GrantAdmins(ctx), s.cluster.AdmitRollout(), s.awaitLeases(ctx), registerNode(ctx, s.node))
}

// flags name the files that the node has, as kubeadm's manifests would.
func (s *stage) flags() controlplane.Flags {
	flags := controlplane.Flags{}
	for _, file := range layout.Kubeadm().Files() {
		if !s.has(file.Path) {
			continue
		}
		for _, flag := range file.Flags {
			component := string(flag.Component)
			if flags[component] == nil {
				flags[component] = map[string]string{}
			}
			flags[component][flag.Name] = file.Path
		}
	}
	return flags
}

// awaitLeases proves that the API takes the two controllers' kubeconfigs.
func (s *stage) awaitLeases(ctx context.Context) error {
	return controlplane.Poll(ctx, time.Minute, func() error {
		holders, err := controlplane.Kubectl(ctx, s.node.Path(layout.ConfigDir+"/admin.conf"), "", "--namespace=kube-system", "get", "leases",
			controlplane.ControllerManager, controlplane.Scheduler, "--output=jsonpath={.items[*].spec.holderIdentity}")
		if err == nil && len(strings.Fields(holders)) != 2 {
			err = fmt.Errorf("the controllers' leases are held by %q", holders)
		}
		return err
	})
}

// registerNode stands in for the kubelet, whose identity is good for its own Node and no other.
func registerNode(ctx context.Context, node *controlplane.Node) error {
	register := func(name string) error {
		_, err := controlplane.Kubectl(ctx, node.Path(node.Flags["kubelet"]["kubeconfig"]),
			`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "`+name+`"}}`, "create", "--filename=-")
		return err
	}
	_, err := refusal(register("another"), "is not allowed to modify node")
	return errors.Join(err, register(node.Name))
}
