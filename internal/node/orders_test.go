package node_test

import (
	"os"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

func TestAnEditedManifestKeepsTheRest(t *testing.T) {
	t.Parallel()
	const before = `# Ours.
spec:
  containers:
  - command:
    - kube-scheduler
    - "--a=1"
    - --b_c
    - two words
    args: [--b-c=3, --d]
    image: x # pinned
`
	m := fixture.Must(node.ParseManifest("m.yaml", before))
	m.SetFlags(func(flag node.Flag) bool { return flag.Is("b-c") }, node.Flags{{Name: "b-c", Value: "x: #y"}})
	m.SetFlags(func(flag node.Flag) bool { return flag.Is("e") }, node.Flags{{Name: "e"}})
	fixture.Equal(t, "the manifest", fixture.Must(m.Text()), strings.NewReplacer("--b_c\n    - two words", "'--b-c=x: #y'", "--b-c=3, --d", "--d, --e=").Replace(before))
}

func TestOrdersFromAFileThatHasChangedSinceDoNothing(t *testing.T) {
	t.Parallel()
	n := newMachine(t, nil)
	n.put("/etc/a", "observed")
	_, s := n.observe(controlPlaneQuestions())
	orders := node.Orders{Writes: []userdata.File{{Path: "/etc/a", Content: "edited", Mode: 0o600}}, Expected: map[string]string{"/etc/a": node.Digest("observed")}}
	n.put("/etc/a", "theirs")
	fixture.Says(t, n.ends(node.ExitOutdated, orders.Script(s, 0)).stderr, "/etc/a has changed")
	fixture.Equal(t, "the file", n.read("/etc/a"), "theirs")
	n.put("/etc/a", "observed")
	n.ends(0, orders.Script(s, 0))
	fixture.Equal(t, "the file", n.read("/etc/a"), "edited")
}

func TestAFailedProofPutsEverythingBack(t *testing.T) {
	t.Parallel()
	const link = layout.KubeletPKIDir + "/" + node.KubeletClientLink
	b := build(t, fixture.NewCluster().Node(layout.Worker))
	n := newMachine(t, b)
	n.env = []string{`K8SPKI_RESTART=echo "$1" >>"$LOG"`}
	n.put(layout.KubeletPKIDir+"/own.pem", "own")
	fixture.OK(t, os.Symlink("own.pem", n.root+link))
	n.standIn("curl", "printf 500")
	_, s := n.observe(controlPlaneQuestions())
	proof, _ := s.Service(layout.Kubelet).ReachesAPICheck(node.Login{})
	got := n.ends(1, node.Orders{
		Edits:    []node.Edit{{Path: node.KubeletKubeconfig, Mode: 0o600, Server: "https://typo:6443/a&b"}},
		Removals: []string{layout.KubeletPKIDir + "/own.pem"}, SetAside: []string{node.KubeletClientLink},
		Actions: map[layout.Component]node.Action{layout.Kubelet: node.Restart}, Checks: []node.Check{proof},
	}.Script(s, 0))
	fixture.Says(t, got.stderr, "kubelet did not come back healthy: it has not reached the API", "putting the old files back")
	fixture.Equal(t, "the restarts", got.log, "kubelet kubelet")
	fixture.SameSecret(t, "kubelet.conf", n.read(node.KubeletKubeconfig), content(b, "kubelet.conf"))
	fixture.Equal(t, "the link and its file", fixture.Must(os.Readlink(n.root+link))+" "+n.read(link), "own.pem own")
}
