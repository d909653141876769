package change_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func TestANodeThatHasItsFilesNeedsNothing(t *testing.T) {
	for _, role := range []layout.Role{layout.ControlPlane, layout.Worker, layout.EtcdNode} {
		c := newScene(t, role)
		c.remove(node.RecordDir + "/fingerprint")
		d := c.settles()
		fixture.Equal(t, string(role), changes(d)+strings.Join(d.Restarts, " "), "")
		fixture.Equal(t, "whether its record is written", d.StaleRecord, true)
	}
}

func TestWhatChangesAndWhatRestarts(t *testing.T) {
	const controllers = "kube-controller-manager kube-scheduler kubelet"
	extra := func(path string, component string, flags []string, mounts ...string) func(*scene) {
		return func(c *scene) {
			c.putPod(component, flags, mounts...)
			c.request.ExtraFiles = map[string]string{path: "new"}
		}
	}
	for name, test := range map[string]struct {
		role              layout.Role
		edit              func(*scene)
		changes, restarts string
	}{
		"a new name":        {layout.ControlPlane, func(c *scene) { c.wantAPINames("lb.example.com") }, "apiserver: SANs changed: + lb.example.com", ""},
		"a peer's leaf":     {layout.ControlPlane, func(c *scene) { c.renew("etcd-peer", "front-proxy-client", "admin") }, "admin: renewed; etcd-peer: renewed; front-proxy-client: renewed", ""},
		"a kubeconfig":      {layout.ControlPlane, func(c *scene) { c.renew("scheduler") }, "scheduler: renewed", "kube-scheduler"},
		"every leaf":        {layout.ControlPlane, (*scene).renewAll, "", controllers},
		"a worker's leaf":   {layout.Worker, func(c *scene) { c.renew("kubelet-server") }, "kubelet-server: renewed", "kubelet"},
		"trust":             {layout.ControlPlane, func(c *scene) { c.wantPhase("trust", c.cas, fixture.NewCluster()) }, "", "etcd kube-apiserver " + controllers},
		"trust, on a host":  {layout.EtcdNode, func(c *scene) { c.wantPhase("trust", c.cas, fixture.NewCluster()) }, "", "etcd"},
		"a further key":     {layout.ControlPlane, func(c *scene) { c.request.ServiceAccountPublicKeys = []string{publicKey()} }, "token keys: other content", "kube-apiserver"},
		"a file is missing": {layout.Worker, func(c *scene) { c.remove(pkiDir + "ca.crt") }, "cluster CA: missing", "kubelet"},
		"a key is loose":    {layout.Worker, func(c *scene) { c.files[pkiDir[1:]+"kubelet.key"].Mode = 0o644 }, "kubelet-server: another mode", ""},
		"the same key": {layout.ControlPlane, func(c *scene) {
			leaf := c.apiCertificate()
			c.wantLeaf(profile.APIServerCert, leaf)
			c.put(pkiDir+"apiserver.crt", reissued(leaf, c.cas[profile.ClusterCA], byKubeadm).PEM())
		}, "apiserver: taken over from kubeadm", "kube-apiserver"},

		"a pod mounts admin.conf": {layout.ControlPlane, func(c *scene) { c.putPod("kube-vip", nil, node.AdminKubeconfig); c.renew("admin") }, "admin: renewed", "kube-vip"},
		"a pod mounts the folder": {layout.ControlPlane, func(c *scene) { c.putPod("backup", nil, pkiDir+"etcd"); c.renew("etcd-healthcheck-client") }, "", "backup"},
		"a pod mounts other files": {layout.ControlPlane, func(c *scene) {
			c.putPod("kube-vip", nil, node.AdminKubeconfig)
			c.putPod("exporter", nil, "/")
			c.renew("etcd-peer")
		}, "", ""},
		"a server mounts one file": {layout.ControlPlane, func(c *scene) {
			c.edit(manifest("etcd"), "mountPath: "+layout.PKIDir+"\n", "mountPath: "+pkiDir+"etcd/peer.crt\n")
			c.edit(manifest("etcd"), "path: "+layout.PKIDir+"\n", "path: "+pkiDir+"etcd/peer.crt\n")
			c.renew("etcd-peer")
		}, "", "etcd"},
		"a flag names an extra file": {layout.Worker, extra("/etc/a/b", "kube-scheduler", []string{"config=/etc/a/b"}), "/etc/a/b: missing", "kube-scheduler"},
		"a mount holds one":          {layout.ControlPlane, extra("/etc/a/b", "kube-scheduler", nil, "/etc/a"), "/etc/a/b: missing", "kube-scheduler"},
		"kubeadm's own settings":     {layout.ControlPlane, extra(configDir+"kubeadm.yaml", "tool", nil, layout.ConfigDir), "kubeadm.yaml: missing", ""},
		"an earlier run is unfinished": {layout.Worker, func(c *scene) {
			c.put(node.RecordDir+"/pending/kubelet.check", "")
			c.put(node.RecordDir+"/pending/kubelet.restart", "")
		}, "an earlier run: unfinished", "kubelet"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newScene(t, test.role)
			test.edit(c)
			d := c.apply()
			if test.changes != "" {
				fixture.Equal(t, "the changes", changes(d), test.changes)
			}
			fixture.Equal(t, "the restarts", strings.Join(d.Restarts, " "), test.restarts)
		})
	}
}

func publicKey() string { return fixture.Must(pki.EncodePublicKeys(fixture.Key().Public())) }

// Each refusal's remedy leads to an apply after which nothing is left to do.
func TestWhatIsRefused(t *testing.T) {
	older := publicKey()
	theirs := func(names ...string) func(*scene) {
		return func(c *scene) {
			c.put(pkiDir+"apiserver.crt", reissued(c.apiCertificate(names...), c.cas[profile.ClusterCA], byKubeadm).PEM())
		}
	}
	elsewhere := func(c *scene) {
		c.put("/etc/etcd/client.crt", reissued(c.cas.Issue(profile.EtcdClientCert), c.cas[profile.EtcdCA], endsIn(120*time.Hour)).PEM())
		c.edit(manifest("kube-apiserver"), pkiDir+"apiserver-etcd-client.crt", "/etc/etcd/client.crt")
		c.edit(manifest("kube-apiserver"), pkiDir+"apiserver-etcd-client.key", "/etc/etcd/client.key")
	}
	accept := func(ids ...string) func(*scene) { return func(c *scene) { c.accept(ids...) } }
	for name, test := range map[string]struct {
		edit, remedy func(*scene)
		says         []string
	}{
		"a name that we never issued": {theirs("lb.example.com"), func(c *scene) { c.wantAPINames("lb.example.com") },
			[]string{"would lose the name lb.example.com", `extra_sans = ["lb.example.com"]`, `accept = ["name:lb.example.com"]`}},
		"a name under a wildcard's id": {theirs("a.example.com", "b.example.com"), accept(" Name:*.Example.com."), []string{`extra_sans = ["a.example.com", "b.example.com"]`}},
		"another service range": {func(c *scene) {
			theirs("172.20.0.1")(c)
			c.edit(manifest("kube-apiserver"), "10.96.0.0/12", "172.20.0.0/16,fd00::/112")
		}, accept("name:172.20.0.1"), []string{"by which pods reach it", `service_cidrs = ["172.20.0.0/16", "fd00::/112"]`}},
		"another domain": {func(c *scene) {
			theirs("kubernetes.default.svc.prod.local")(c)
			c.edit(layout.KubeletConfig, "cluster.local", "prod.local")
		}, accept("name:*"), []string{`cluster_domain = "prod.local"`}},
		"a name of ours that is in use": {func(c *scene) {
			c.put(pkiDir+"apiserver.crt", c.apiCertificate("old.example.com").Certs.PEM())
			c.wanted.Peers = c.wanted.Peers.WithClient("https://Old.example.com:443", "by which kube-proxy reaches it")
		}, func(c *scene) { c.wanted.Peers = change.Peers{} }, []string{"old.example.com, by which kube-proxy reaches it"}},
		"an address that etcd advertises": {func(c *scene) {
			spec := pki.SpecOf(c.cas.Issue("etcd-server").Certs[0])
			spec.Names = spec.Names.With(fixture.Must(input.ParseHost("192.0.2.99")))
			c.put(pkiDir+"etcd/server.crt", fixture.Sign(c.cas[profile.EtcdCA], spec).Certs.PEM())
			c.edit(manifest("etcd"), "advertise-client-urls=https://127.0.0.1", "advertise-client-urls=https://192.0.2.99")
		}, accept("name:192.0.2.99"), []string{"etcd would lose the name 192.0.2.99", "the node's addresses"}},
		"another port": {func(c *scene) {
			c.wanted.APIPort = input.Known(6443)
			c.edit(manifest("kube-apiserver"), "- kube-apiserver\n", "- kube-apiserver\n    - --secure_port\n    - \"8443\"\n")
		}, func(c *scene) { c.wanted.APIPort = input.Known(8443) }, []string{"api_port = 8443"}},

		"an older key for tokens": {func(c *scene) { c.put(pkiDir+"sa.pub", older+c.read(pkiDir+"sa.pub")) }, func(c *scene) { c.request.ServiceAccountPublicKeys = []string{older} },
			[]string{"(token-key:", `service_account_public_keys = ["-----BEGIN PUBLIC KEY-----\n`}},
		"another key for tokens": {func(c *scene) { c.put(pkiDir+"sa.pub", older) }, nil, []string{"service_account_key_pem"}},
		"a further CA": {func(c *scene) { c.put(pkiDir+"ca.crt", c.read(pkiDir+"ca.crt")+fixture.CA("company").Certs.PEM()) }, accept("file:" + pkiDir + "ca.crt"),
			[]string{`also trusts "CN=company"`}},
		"another cluster's CA": {func(c *scene) { c.put(pkiDir+"etcd/ca.crt", fixture.CA("etcd-ca").Certs.PEM()) }, nil, []string{"belongs to another cluster"}},
		"a phase is skipped":   {func(c *scene) { c.wantPhase("sign", fixture.NewCluster(), c.cas) }, nil, []string{"more than one phase"}},
		"a node has finished":  {func(c *scene) { c.wantPhase("sign", c.cas, fixture.NewCluster()) }, func(c *scene) { c.wantPhase("finish", c.cas) }, []string{`set phase = "finish"`}},
		"the CAs of a killed apply": {func(c *scene) {
			c.wantPhase("trust", c.cas, fixture.NewCluster())
			c.apply()
			c.wantPhase("trust", c.cas, fixture.NewCluster())
		}, func(c *scene) {
			for _, ca := range layout.Kubeadm().CAs {
				c.wanted.Abandoned = append(c.wanted.Abandoned, change.KeyID(fixture.Must(pki.ParseCAs(c.read(ca.Cert.Path)))[1].PublicKey))
			}
		}, []string{"also trusts"}},
		"a rotation beside kubeadm's key": {func(c *scene) {
			c.put(pkiDir+"ca.key", c.cas[profile.ClusterCA].Key.PEM())
			c.edit(manifest("kube-controller-manager"), "signing-key-file=", "signing-key-file="+pkiDir+"ca.key")
			c.wantPhase("trust", c.cas, fixture.NewCluster())
		}, func(c *scene) { c.wantCAKeys(true) }, []string{"set deliver_ca_keys = true"}},

		"a flag names another file": {elsewhere, accept("file:/etc/etcd/client.crt"),
			[]string{"reads /etc/etcd/client.crt (valid until " + fixture.Now.Add(120*time.Hour).Format(time.DateOnly), "--etcd-certfile", "(file:/etc/etcd/client.crt)"}},
		"a mount shows another folder": {func(c *scene) { c.edit(manifest("etcd"), "path: "+layout.PKIDir+"\n", "path: /srv/pki\n") }, accept("file:/srv/pki/*"),
			[]string{"etcd reads /srv/pki/etcd/ca.crt"}},
		"etcd has a file of settings": {func(c *scene) { c.edit(manifest("etcd"), "--name=", "--config-file=/etc/etcd.yaml\n    - --name=") }, accept("file:/etc/etcd.yaml"),
			[]string{"all its settings from /etc/etcd.yaml"}},
		"a kubelet trusts another file": {func(c *scene) { c.edit(layout.KubeletConfig, pkiDir+"ca.crt", "ca.pem") }, accept("file:/var/lib/kubelet/ca.pem"),
			[]string{"kubelet reads /var/lib/kubelet/ca.pem"}},
		"a pod uses super-admin.conf": {func(c *scene) {
			c.put(configDir+"super-admin.conf", c.cas.Kubeconfig("super-admin").Raw)
			c.putPod("kube-vip", nil, configDir+"super-admin.conf")
			c.renew("admin")
		}, func(c *scene) { c.putPod("kube-vip", nil, node.AdminKubeconfig) }, []string{"kube-vip reads " + configDir + "super-admin.conf"}},
		"a proxy of another name": {func(c *scene) { c.edit(manifest("kube-apiserver"), "names=front-proxy-client", "names=aggregator") },
			func(c *scene) { c.edit(manifest("kube-apiserver"), "aggregator", "aggregator,front-proxy-client") }, []string{"add front-proxy-client to its --requestheader-allowed-names"}},

		"another node":     {func(c *scene) { c.wanted.Name = "node-2" }, nil, []string{`leads to the node "node-1"`}},
		"a pool's address": {func(c *scene) { c.wanted.Name = "" }, nil, []string{`leads to the node "node-1"`}},
		"another role":     {func(c *scene) { c.wanted.Role, c.request = layout.Worker, c.cas.Node(layout.Worker) }, nil, []string{"the files of the role control-plane"}},
		"another installer": {func(c *scene) {
			c.edit(manifest("kube-apiserver"), "client-ca-file="+pkiDir, "client-ca-file="+layout.KubesprayPKIDir+"/")
		}, nil, []string{`set layout = "kubespray"`}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newScene(t, layout.ControlPlane)
			test.edit(c)
			if c.isRefused(test.says...); test.remedy != nil {
				test.remedy(c)
				c.settles()
			}
		})
	}
}

func TestWhatMayBeDropped(t *testing.T) {
	root := fixture.CA("company")
	for name, edit := range map[string]func(*scene){
		"a name that we issued": func(c *scene) { c.put(pkiDir+"apiserver.crt", c.apiCertificate("old.example.com").Certs.PEM()) },
		"one that kubeadm has copied since": func(c *scene) {
			c.put(pkiDir+"apiserver.crt", reissued(c.apiCertificate("old.example.com"), c.cas[profile.ClusterCA], byKubeadm).PEM())
			c.wanted.IssuedNames = []string{"old.example.com"}
		},
		"a name under a new wildcard": func(c *scene) {
			c.put(pkiDir+"apiserver.crt", reissued(c.apiCertificate("a.example.com"), c.cas[profile.ClusterCA], byKubeadm).PEM())
			c.wantAPINames("*.example.com")
		},
		"an older key, when a rotation ends": func(c *scene) {
			c.put(pkiDir+"sa.pub", c.read(pkiDir+"sa.pub")+publicKey())
			c.wantPhase("finish", c.cas)
		},
		"an expired CA": func(c *scene) {
			c.put(pkiDir+"ca.crt", c.read(pkiDir+"ca.crt")+reissued(root, root, endsIn(-time.Hour)).PEM())
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newScene(t, layout.ControlPlane)
			edit(c)
			fixture.Differs(t, "the changes", changes(c.settles()), "")
		})
	}
}

func TestADeliveryNeverLoosensAMode(t *testing.T) {
	for _, test := range []struct {
		has    fs.FileMode
		wanted string
		gets   fs.FileMode
	}{{0o600, "0644", 0o600}, {0o644, "0600", 0o600}, {0o644, "0755", 0o755}, {0o600, "0755", 0o700}, {0o640, "0666", 0o640}, {0o400, "0600", 0o600}} {
		c := newScene(t, layout.Worker)
		c.put("/etc/tool", "old")
		c.files["etc/tool"].Mode = test.has
		c.request.ExtraFiles, c.request.FileModes = map[string]string{"/etc/tool": "new"}, map[string]string{"/etc/tool": test.wanted}
		c.settles()
		fixture.Equal(t, test.has.String()+" to "+test.wanted, c.files["etc/tool"].Mode, test.gets)
	}
}

func TestOnlyDeliveredFilesThatNothingNamesAreRemoved(t *testing.T) {
	c := newScene(t, layout.ControlPlane)
	c.request.ExtraFiles = map[string]string{"/etc/a": "", "/etc/audit.yaml": ""}
	c.settles()
	c.put("/etc/theirs", "theirs")
	c.edit(manifest("kube-apiserver"), "- kube-apiserver\n", "- kube-apiserver\n    - --audit-policy-file=/etc/audit.yaml\n")
	c.request.ExtraFiles = nil
	d := c.settles()
	fixture.Equal(t, "the removals", d.Orders.Removals, []string{"/etc/a"})
	fixture.Says(t, strings.Join(d.Warnings, "\n"), "/etc/audit.yaml is no longer in the bundle, but stays while kube-apiserver names it")
	c.edit(manifest("kube-apiserver"), "    - --audit-policy-file=/etc/audit.yaml\n", "")
	fixture.Equal(t, "the removals once nothing names it", c.settles().Orders.Removals, []string{"/etc/audit.yaml"})
}

func TestExpiredFilesNeverComeBack(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.renew("kubelet-server")
	fixture.Equal(t, "a renewal in time", c.decide().Orders.Expired, false)
	c.put(pkiDir+"kubelet.crt", reissued(c.cas.Issue("kubelet-server"), c.cas[profile.ClusterCA], endsIn(-time.Hour)).PEM())
	d := c.decide()
	fixture.Equal(t, "one that is late", d.Orders.Expired, true)
	fixture.Equal(t, "the changes", changes(d), "kubelet-server: expired")
}

func TestAClockThatIsWrongIsRefused(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.renewAll()
	w := c.whole()
	s := c.observe(w)
	s.Now = fixture.Now.Add(-time.Hour)
	fixture.Refused(t, change.Decide(w, s).Refusals.Err(), "not valid yet", "check that clock")
}

// proofs lists what the orders insist on, once all has restarted.
func proofs(d change.Decision) []string {
	var faults []string
	for _, check := range d.Orders.Checks {
		if check.Kind == node.Proof {
			faults = append(faults, string(check.Component)+": "+check.Fault)
		}
	}
	return faults
}

func TestANodeMustProveWhatWorkedBefore(t *testing.T) {
	c := newScene(t, layout.ControlPlane)
	c.wantAPINames("lb.example.com")
	c.renewAll()
	w := c.whole()
	s := c.observe(w)
	for _, check := range change.Baseline(w, s) {
		s.Outcomes[check.ID()] = node.Passed
	}
	d := change.Decide(w, s)
	fixture.Says(t, strings.Join(proofs(d), "\n"),
		"kube-controller-manager: it has not reached the API", "kube-scheduler: it has not reached the API", "kubelet: it has not reached the API", "it does not serve admin.conf",
		"by the name lb.example.com", "by the name "+fixture.Host, "by the name 10.96.0.1", "by the name "+nodeAddress, "does not reach the API at https://"+endpoint)
	fixture.Equal(t, "whether the rollout has to look again", d.Unproven, false)

	down, _ := s.Service(layout.Kubelet).ReachesAPICheck(node.Login{})
	s.Outcomes[down.ID()] = 22
	d = change.Decide(w, s)
	fixture.Equal(t, "whether a kubelet that was cut off can roll it back", slices.Contains(proofs(d), "kubelet: it has not reached the API"), false)
	fixture.Equal(t, "whether the rollout has to look again", d.Unproven, true)
	fixture.Equal(t, "the faults", change.Faults(layout.ControlPlane, s), []string{"kubelet: it has not reached the API (it gives an error or a wrong answer)"})
}

func TestANewEndpointIsServedAndProvedBeforeAKubeconfigLeadsToIt(t *testing.T) {
	c := newScene(t, layout.ControlPlane)
	c.wanted.Endpoint = input.Known("new.example.com:443")
	c.wantAPINames("new.example.com")
	c.renewAll()
	peers := func() {
		c.wanted.Peers = change.PeersOf(c.whole().Cluster, []*node.State{c.observe(c.whole())}, nil)
	}
	peers()
	whole := c.whole()
	whole.Peers = whole.Peers.AtTheEnd()
	s := c.observe(whole)
	plan := change.Decide(whole, s)
	fixture.Equal(t, "the preconditions", len(plan.Preconditions), 1)
	s.Outcomes[plan.Preconditions[0].ID()] = 6
	fixture.Refused(t, plan.Unmet(s).Err(), "https://new.example.com:443", "the name does not resolve")

	first := c.apply()
	fixture.Equal(t, "the first turn", changes(first), "apiserver: SANs changed: + new.example.com")
	fixture.Equal(t, "whether it needs another", first.Deferred, true)
	peers()
	fixture.Says(t, changes(c.settles()), "admin: leads to https://new.example.com:443")
}

func TestAPlanDecidesWhileTheBundleIsUnknown(t *testing.T) {
	c := newScene(t, layout.ControlPlane)
	w := c.whole()
	planned := map[string]change.Planned{}
	for _, file := range w.Files {
		if file.Profile != "" {
			planned[file.Profile] = change.Planned{Digest: file.Digest, Names: file.Names}
		}
	}
	w.Bundle = nil
	decide := func() change.Decision { return change.Decide(w.WithPlanned(planned), c.observe(w)) }
	fixture.Equal(t, "the changes while all is known", changes(decide()), "")

	names := append(slices.Clone(planned[profile.APIServerCert].Names.Value), "lb.example.com")
	planned[profile.APIServerCert] = change.Planned{Digest: input.Unknown[string](), Names: input.Known(names)}
	planned["scheduler"] = change.Planned{Digest: input.Unknown[string]()}
	fixture.Equal(t, "the changes", changes(decide()), "apiserver: SANs changed: + lb.example.com; scheduler: renewed")
	fixture.Equal(t, "the restarts", decide().Restarts, []string{"kube-scheduler"})

	planned[profile.APIServerCert] = change.Planned{Digest: input.Unknown[string](), Names: input.Known(names[1:])}
	fixture.Refused(t, decide().Refusals.Err(), "would lose the name "+names[0])
}

func TestAPlanGivesNoServerToAWorkersServingCertificate(t *testing.T) {
	c := newScene(t, layout.Worker)
	w := c.whole()
	w.Bundle = nil
	planned := map[string]change.Planned{node.KubeletServerProfile: {Digest: input.Unknown[string]()}}
	said := changes(change.Decide(w.WithPlanned(planned), c.observe(w)))
	fixture.Says(t, said, node.KubeletServerProfile)
	fixture.Omits(t, said, "leads to")
}

func TestTheTableFoldsNodesThatAreAlike(t *testing.T) {
	renewed := []change.Change{{What: "admin", Why: "renewed"}, {What: "scheduler", Why: "renewed"}, {What: "/a\nb", Why: "missing"}}
	got := change.Table([]change.Row{
		{Node: "cp-1", Changes: renewed, Restarts: []string{"kube-scheduler", "kube-vip"}}, {Node: "w-1"},
		{Node: "cp-2", Changes: renewed, Restarts: []string{"kube-scheduler", "kube-vip"}},
	})
	fixture.Equal(t, "the table", "\n"+got, `
  NODES        WHAT CHANGES, AND WHY       RESTARTS
  cp-1, cp-2   admin, scheduler: renewed   kube-scheduler
               /a b: missing               kube-vip
  w-1          nothing                     nothing`)
}

func TestAcceptTakesOnlyIDs(t *testing.T) {
	for _, entry := range []string{"*", "lb.example.com", "names:lb", "name:"} {
		_, err := change.ParseAccept([]string{entry})
		fixture.Refused(t, err, "is not the id of a refusal")
	}
	accept := fixture.Must(change.ParseAccept([]string{"pod:default/*", "file:/a.b"}))
	for id, want := range map[change.ID]bool{"pod:default/web": true, "pod:other/web": false, "file:/a.b": true, "file:/axb": false, "name:default/x": false} {
		fixture.Equal(t, string(id), accept.Allows(id), want)
	}
	fixture.Equal(t, "a line to paste", change.AcceptLine([]change.ID{`file:/${a}"`}), `accept = ["file:/$${a}\""]`)
}
