package node_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func (n *machine) observe(q node.Questions) (answer string, state *node.State) {
	n.t.Helper()
	answer = n.ends(0, q.Script()).stdout
	state, err := node.Parse(answer, q.Layout)
	fixture.OK(n.t, err)
	if script := state.FollowUp(nil); script != "" {
		fixture.OK(n.t, state.Complete(n.ends(0, script).stdout))
	}
	return answer, state
}

func records(answer string) string {
	return string(fixture.Must(base64.StdEncoding.DecodeString(answer[:strings.LastIndexByte(strings.TrimSpace(answer), '\n')])))
}

func controlPlaneQuestions() node.Questions {
	return node.Questions{Layout: layout.Kubeadm(), Role: layout.ControlPlane}
}

func (n *machine) withProcess(id int, words ...string) {
	dir := fmt.Sprint("/proc/9000000", id)
	n.put(dir+"/comm", fmt.Sprintf("%.15s\n", words[0]))
	n.put(dir+"/cmdline", strings.Join(words, "\x00")+"\x00")
}

func TestAScriptAndAFileTreeGiveTheSameStateAndNoKeyLeaves(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	request := cluster.Node(layout.ControlPlane)
	request.CAKeys, request.ExtraFiles = cluster.CAsOnly().CAKeys, map[string]string{awkwardPath: "x"}
	b := build(t, request)
	n := newMachine(t, b)
	n.withStaticPod("kube-apiserver", "etcd-certfile=/srv/both.pem")
	own, token := cluster.Issue(profile.KubeletConfig), "abcdef.0123456789abcdef"
	encoded := base64.StdEncoding.EncodeToString([]byte(own.Key.PEM()))
	n.put("/srv/both.pem", own.Key.PEM()+own.Certs.PEM())
	n.put(layout.KubeletPKIDir+"/kubelet-client-1.pem", own.Certs.PEM()+own.Key.PEM())
	fixture.OK(t, os.Symlink("kubelet-client-1.pem", n.root+layout.KubeletPKIDir+"/"+node.KubeletClientLink))
	n.put(configDir+"json.conf", `{"clusters":[{"cluster":{"server":"https://[fd00::1]:6443"}}],"users":[{"user":{"client-key-data":"`+encoded+`","token":"`+token+`"}}]}`)
	n.put(configDir+"folded.conf", "client-key-data: >-\n  "+encoded+"\n")
	q := controlPlaneQuestions()
	q.Digests = []string{awkwardPath, "/missing"}
	q.Keys = map[string][]string{pkiDir + "ca.key": {node.KeyTail(cluster[profile.EtcdCA].Key.Public()), node.KeyTail(cluster[profile.ClusterCA].Key.Public())}}

	answer, observed := n.observe(q)
	read, err := node.Read(os.DirFS(n.root), q)
	fixture.OK(t, err)
	fixture.Equal(t, "the files", slices.Sorted(maps.Keys(observed.Files)), slices.Sorted(maps.Keys(read.Files)))
	for path, file := range observed.Files {
		other := read.Files[path]
		fixture.Equal(t, path, fmt.Sprint(file.Digest, file.Mode, file.IsLink, file.Public), fmt.Sprint(other.Digest, other.Mode, other.IsLink, other.Public))
		fixture.Omits(t, file.Public, fixture.Traces(own.Key.PEM())...)
	}
	for _, file := range b.Files {
		fixture.Equal(t, file.Path, observed.Files[file.Path].Digest, node.Digest(file.Content))
	}
	for _, credential := range b.Material.Credentials {
		fixture.Omits(t, records(answer), fixture.Traces(credential.Key.PEM())...)
	}
	fixture.Omits(t, records(answer), append(fixture.Traces(own.Key.PEM()), "PRIVATE KEY", token)...)
	fixture.Equal(t, "a file that a flag names", observed.Certificates("/srv/both.pem").PEM(), own.Certs.PEM())
	fixture.Equal(t, "a server in JSON", observed.Kubeconfig(configDir+"json.conf").Server, "https://[fd00::1]:6443")
	fixture.Equal(t, "the keys that ca.key fits", observed.Fits[pkiDir+"ca.key"], q.Keys[pkiDir+"ca.key"][1:])
	fixture.Equal(t, "the name and the role", observed.Name()+" "+string(observed.Role()), "node-1 control-plane")
}

func TestAProcessOutranksItsSettings(t *testing.T) {
	t.Parallel()
	n := newMachine(t, nil)
	n.withStaticPod("kube-apiserver", "etcd-certfile=/next.crt")
	n.withStaticPod("etcd", "data-dir=/var/lib/etcd")
	n.withProcess(1, "kube-apiserver", "--etcd_certfile", "/now.crt")
	n.withProcess(2, "etcd", "--data-dir=/var/lib/other", "--cert-file=/other.crt")
	n.withProcess(3, "kubelet", "--config", "/etc/k/config.yaml", "--config-dir=/etc/k/d", "--port=1")
	n.put("/etc/k/config.yaml", "port: 2\nhealthzPort: 3\ntlsCertFile: own.crt\nrotateCertificates: false\n")
	n.put("/etc/k/d/10.conf", "rotateCertificates: true\n")
	_, s := n.observe(controlPlaneQuestions())
	kubelet := s.Service(layout.Kubelet)
	fixture.Equal(t, "the API server's file", s.Service(layout.APIServer).Reads("etcd-certfile"), []string{"/now.crt"})
	fixture.Equal(t, "whether another etcd counts", s.Service(layout.Etcd).Running, false)
	fixture.Equal(t, "the kubelet's settings", []string{kubelet.Flag("port"), kubelet.Flag("healthz-port"), kubelet.Flag("tls-cert-file"), kubelet.Flag("rotate-certificates")},
		[]string{"1", "3", "/etc/k/own.crt", "true"})
}

func TestAnEtcdUnitIsReadFromItsVariables(t *testing.T) {
	t.Parallel()
	b := sprayed(t, fixture.NewCluster(), layout.EtcdNode, "a.example.com")
	n, q := newMachine(t, b), node.Questions{Layout: b.Layout, Role: layout.EtcdNode}
	_, s := n.observe(q)
	fixture.Equal(t, "joined before the playbook", s.Joined(layout.EtcdNode), false)
	n.withEtcdUnit("a.example.com")
	_, s = n.observe(q)
	fixture.Equal(t, "joined", s.Joined(layout.EtcdNode), true)
	fixture.Equal(t, "the name", s.Name(), "a.example.com")
	fixture.Equal(t, "the trust", s.Trust(profile.EtcdCA).PEM(), content(b, "/ca.pem"))
}

// sealed is an answer with these records, and the right checksum.
func sealed(records string) string {
	body := base64.StdEncoding.EncodeToString([]byte(records))
	return body + "\n" + node.Digest(body) + "\n"
}

const (
	timeRecord = "time\x00\x001900000000\n\x00"
	endRecord  = "end\x00\x00\x00"
)

func TestADamagedAnswerIsAnError(t *testing.T) {
	t.Parallel()
	n := newMachine(t, build(t, fixture.NewCluster().Node(layout.Worker)))
	whole, _ := n.observe(controlPlaneQuestions())
	for length := 0; length < len(whole)-1; length += 7 {
		_, err := node.Parse(whole[:length], layout.Kubeadm())
		fixture.Refused(t, err, "cut short")
	}
	const file = "file\x00/a\x00\x00"
	for says, answers := range map[string][]string{
		"garbled": {
			"Welcome!\n" + whole, whole[77:], strings.Replace(whole, "A", "B", 1), sealed(endRecord), sealed("other\x00\x00\x00" + timeRecord + endRecord),
			sealed(file + timeRecord + endRecord), sealed(file + "details\x00\x00600 root:root\n\x00" + timeRecord + endRecord), sealed("check\x00a\x00b\x00" + timeRecord + endRecord),
		},
		"cut short":                       {sealed(timeRecord)},
		"over the limit of 8 MiB":         {strings.Repeat("A", node.MaxAnswer+1)},
		`"/a" is over the limit of 1 MiB`: {sealed("file\x00/a\x00" + strings.Repeat("a", node.MaxFile+1) + "\x00" + endRecord)},
	} {
		for _, answer := range answers {
			_, err := node.Parse(answer, layout.Kubeadm())
			fixture.Refused(t, err, says)
		}
	}
	n.put(layout.ManifestDir+"/backup.tar", strings.Repeat("a", node.MaxFile+1))
	_, err := node.Parse(n.ends(0, controlPlaneQuestions().Script()).stdout, layout.Kubeadm())
	fixture.Refused(t, err, "backup.tar", "move it elsewhere")
}

// FuzzParseAnswer seals its input too, or the checksum would turn nearly all of it away.
func FuzzParseAnswer(f *testing.F) {
	file := func(path, content string) string {
		return "file\x00" + path + "\x00" + content + "\x00details\x00\x00600 root:root 1 2:3 1\n\x00digests\x00\x00" + node.Digest(content) + "\n\x00"
	}
	f.Add(timeRecord + endRecord)
	f.Add(file(layout.ManifestDir+"/etcd.yaml", "spec: {containers: [{command: [etcd, --data-dir, /d], volumeMounts: [{name: a, mountPath: /d}]}], volumes: [{name: a, hostPath: {path: /e}}]}") +
		file(layout.ManifestDir+"/a.yaml", "metadata: {name: a}\nspec: {containers: [&a {args: [-b]}, *a]}") +
		file(layout.KubeletConfig, "tlsCertFile: a\nauthentication: {x509: {clientCAFile: /b}}") + file(layout.KubeletFlags, `KUBELET_KUBEADM_ARGS="--a=b"`) +
		file(node.KubeletKubeconfig, "server: https://a\nclient-certificate: /a\n") +
		"process\x00etcd\x00etcd\n--data-dir=/d\n\x00environment\x00etcd\x00ETCD_NAME=a\n\x00unit\x00kubelet\x00active\x00addresses\x00\x00 inet 192.0.2.1/24\x00" + timeRecord + endRecord)
	f.Fuzz(func(t *testing.T, text string) {
		for _, answer := range []string{text, sealed(text)} {
			s, err := node.Parse(answer, layout.Kubeadm())
			if (s == nil) == (err == nil) {
				t.Fatalf("got the state %v and the error %v, want one of them", s, err)
			}
			if err != nil {
				continue
			}
			// Whatever was taken can be asked anything.
			var checks []node.Check
			for _, service := range s.InOrder() {
				check, _ := s.HealthCheck(service)
				if checks = append(checks, check); service.Manifest != nil {
					service.Manifest.SetFlags(func(node.Flag) bool { return true }, node.Flags{{Name: "a", Value: s.Name()}})
					_, _ = service.Manifest.Text()
				}
			}
			_, _, _ = s.WithKubeletFlags(func(node.Flag) bool { return false }, nil)
			fixture.Says(t, s.FollowUp(checks)+node.Orders{}.Script(s, 0), "# k8spki rollout: probe", "# k8spki rollout: apply")
		}
	})
}
