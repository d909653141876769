package kubeadm

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const (
	withEtcd  = `etcd_nodes: {etcd-1: {addresses: [192.0.2.5]}, etcd-2: {addresses: ["FD00::6"]}, etcd-3: {addresses: [192.0.2.7, etcd.example.com]}}`
	kubespray = `layout: " Kubespray"; kubernetes_version: null`
)

func TestWhatALayoutRefuses(t *testing.T) {
	for change, phrase := range map[string]string{
		withEtcd + `; etcd_endpoints: [192.0.2.9]`:                               "keep one",
		withEtcd + `; etcd_nodes.etcd-1: {}`:                                     "it must begin with the IP address",
		withEtcd + `; etcd_nodes.etcd-1.addresses: [192.0.2.7]`:                  `"etcd-1" has the same first address`,
		withEtcd + `; etcd_nodes.w-1.addresses: [192.0.2.8]`:                     "a name of its own",
		withEtcd + `; CC.etcd.external.endpoints: ["https://e"]`:                 "follow from etcd_nodes or etcd_endpoints",
		withEtcd + `; CC.etcd.local.extraArgs: [{name: name, value: a}]`:         "follows from the names and addresses",
		withEtcd + `; CC.apiServer.extraArgs: [{name: etcd-servers, value: a}]`:  "would override etcd_nodes",
		withEtcd + `; CC.etcd.local.peerCertSANs: [a]; issue_on_node: true`:      "addresses in etcd_nodes",
		withEtcd + `; CC.apiServer.extraArgs: [{name: etcd-keyfile, value: /k}]`: "must name /etc/kubernetes/pki/apiserver-etcd-client.key",
		`etcd_endpoints: ["http://192.0.2.9:2379"]`:                              "write https://",
		`etcd_endpoints: ["https://e/v3"]`:                                       "has a path",
		`etcd_endpoints: [" "]`:                                                  "its entries are empty",
		`etcd_endpoints: [e]; CC.etcd.local.dataDir: /srv`:                       "no node runs etcd",

		`layout: k3s`:                                             "use kubeadm or kubespray",
		`layout: kubespray`:                                       "set kube_version in the inventory",
		kubespray + `; pod_cidrs: [10.1.0.0/16]`:                  "kube_pods_subnet",
		kubespray + `; CC.imageRepository: a`:                     "would reach no node",
		kubespray + `; issue_on_node: true`:                       "give each node its addresses",
		kubespray + `; ` + withPool:                               "name each in workers",
		kubespray + `; etcd_endpoints: [e]`:                       "Kubespray runs etcd itself",
		kubespray + `; service_cidrs: ["fd01::/108 10.1.0.0/16"]`: "swap the two",
		kubespray + `; endpoint: "localhost:8443"`:                "the port of api_port",
	} {
		_, err := Render(settings(change))
		fixture.Refused(t, err, phrase)
	}
	fixture.Says(t, strings.Join(mustRender(t, withEtcd, "etcd_nodes.etcd-4.addresses: [192.0.2.8]").Warnings, ""), "use an odd number")
}

func TestControlPlanesAreGivenEveryEtcdURL(t *testing.T) {
	for change, want := range map[string]string{
		withEtcd: `["https://192.0.2.5:2379", "https://[fd00::6]:2379", "https://192.0.2.7:2379"]`,
		`etcd_endpoints: ["HTTPS://B.example.com:12379/, a.example.com", "a.example.com:2379"]`: `["https://a.example.com:2379", "https://b.example.com:12379"]`,
		`etcd_endpoints: [a.example.com, UNKNOWN]`:                                              "UNKNOWN",
		withEtcd + `; etcd_nodes.etcd-2.addresses: [UNKNOWN]`:                                   "UNKNOWN",
	} {
		fixture.Equal(t, change, show(mustRender(t, change).Cluster.Get("etcd", "external", "endpoints")), want)
	}
}

func TestAnEtcdHostsFilesFollowOnlyWhatConcernsEtcd(t *testing.T) {
	host := func(change string) string { return show(mustRender(t, withEtcd, change).Nodes.Get("etcd-1")) }
	for _, change := range []string{
		withPool, "init_node: null", "endpoint: UNKNOWN", "extra_sans: [lb.example.com]", "control_planes.cp-3.addresses: [UNKNOWN]",
		"CC.apiServer.extraArgs: [{name: v, value: hush}]", "files_revision: 1",
	} {
		fixture.Equal(t, change, host(change), host(""))
	}
	const own = "CC.etcd.local: {dataDir: /srv/etcd, extraArgs: [{name: quota-backend-bytes, value: 8589934592}]}"
	fixture.Says(t, host(own), `"dataDir": "/srv/etcd"`, `"8589934592"`, "data='/srv/etcd'")
	fixture.Equal(t, "the control planes' own etcd", show(mustRender(t, withEtcd, own).Cluster.Get("etcd", "local")), "null")
}

// etcdStandIns answer for the other members with the file "listed", and keep what kubeadm was given.
const etcdStandIns = `
curl() { cat "$ROOT/listed"; }
ip() { echo inet; }
kubeadm() { echo "$3" >>"$ROOT/calls"; for last; do :; done; cp "$last" "$ROOT/config"; : >"$ROOT/var/lib/kubelet/kubeadm-flags.env"; }
`

func TestAnEtcdHostNeverStartsEmptyInARunningEtcd(t *testing.T) {
	script := mustRender(t, withEtcd).Nodes.Get("etcd-2", "script").Text()
	consumer.Shellcheck(t, script)
	const (
		others   = `{"header":{"cluster_id":"1"},"members":[{"ID":"1","name":"etcd-1","peerURLs":["https://192.0.2.5:2380"],"clientURLs":["https://192.0.2.5:2379"]}`
		own      = `"peerURLs":["https://[fd00::6]:2380"]`
		members  = "etcd-1=https://192.0.2.5:2380,etcd-2=https://[fd00::6]:2380"
		founding = "- \"name\": \"initial-cluster\"\n  \"value\": \"all\"\n- \"name\": \"initial-cluster-state\"\n  \"value\": \"new\""
	)
	for name, test := range map[string]struct {
		listed, members, extra string
		code                   int
		says                   string
	}{
		"the first":        {says: founding},
		"a late founder":   {listed: others + `,{"ID":"2","name":"etcd-2",` + own + `}]}`, says: founding},
		"a replaced host":  {listed: others + `,{"ID":"2","name":"etcd-2",` + own + `,"clientURLs":["u"]}]}`, code: 2, says: "remove its old member"},
		"with its disk":    {listed: others + `,{"ID":"2","name":"etcd-2",` + own + `,"clientURLs":["u"]}]}`, extra: "/var/lib/etcd/member/wal", says: founding},
		"a further host":   {listed: others + "]}", code: 2, says: "K8SPKI_ETCD_MEMBERS"},
		"only added":       {listed: others + `,{"ID":"2",` + own + `}]}`, code: 2, says: "K8SPKI_ETCD_MEMBERS"},
		"told to join":     {listed: others + "]}", members: members, says: strings.NewReplacer("all", members, "new", "existing").Replace(founding)},
		"without itself":   {members: "etcd-1=https://192.0.2.5:2380", code: 2, says: "lacks this member"},
		"with other signs": {members: members + ",a|b", code: 2, says: "is not a list"},
	} {
		t.Run(name, func(t *testing.T) {
			m := machine{T: t, root: t.TempDir()}
			for _, file := range strings.Fields("ca.crt server.crt server.key peer.crt peer.key healthcheck-client.crt healthcheck-client.key") {
				m.write("/etc/kubernetes/pki/etcd/"+file, "content")
			}
			m.write(ConfigPath, founding)
			m.write("listed", test.listed)
			if test.extra != "" {
				m.write(test.extra, "")
			}
			run := func() (int, string) {
				moved := strings.NewReplacer("/etc/kubernetes", m.root+"/etc/kubernetes", "/var/lib/", m.root+"/var/lib/").Replace(script)
				command := exec.CommandContext(t.Context(), "sh", "-c", etcdStandIns+moved)
				command.Env = []string{"ROOT=" + m.root, "K8SPKI_ETCD_MEMBERS=" + test.members, "PATH=" + filepath.Dir(fixture.Program(t, "flock")) + ":" + os.Getenv("PATH")}
				said, _ := command.CombinedOutput()
				return command.ProcessState.ExitCode(), string(said)
			}
			code, said := run()
			fixture.Equal(t, "the exit code after "+said, code, test.code)
			given, _ := os.ReadFile(m.root + "/config")
			fixture.Says(t, said+string(given), test.says)
			wantCalls := ""
			if test.code == 0 {
				_, said = run()
				fixture.Says(t, said, "already")
				wantCalls = "etcd\nkubelet-start\n"
			}
			calls, _ := os.ReadFile(m.root + "/calls")
			fixture.Equal(t, "kubeadm's phases", string(calls), wantCalls)
		})
	}
}
