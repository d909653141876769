package change_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

const (
	configDir   = layout.ConfigDir + "/"
	pkiDir      = layout.PKIDir + "/"
	kubeletPKI  = layout.KubeletPKIDir + "/"
	ownClient   = kubeletPKI + node.KubeletClientLink
	ownServer   = kubeletPKI + node.KubeletServerLink
	endpoint    = fixture.Host + ":6443"
	nodeName    = "node-1"
	nodeAddress = "192.0.2.11"
)

// scene is one node as a file tree, and what is wanted of it. At first the two agree.
type scene struct {
	t     fixture.T
	cas   fixture.Cluster
	files fstest.MapFS
	// request makes the bundle, and wanted has the rest.
	request bundle.Request
	wanted  change.Wanted
}

// newScene is a node that booted from its bundle, with what kubeadm adds to that.
func newScene(t fixture.T, role layout.Role) *scene {
	c := &scene{t: t, cas: fixture.NewCluster(), files: fstest.MapFS{}}
	c.request = c.cas.Node(role)
	c.wanted = change.Wanted{Name: nodeName, Address: nodeAddress, Role: role}
	c.wanted.Cluster = change.Cluster{Now: fixture.Now, Endpoint: input.Known(endpoint), Named: map[string]bool{nodeName: true}}
	if role == layout.ControlPlane {
		c.wantAPINames()
	}
	c.boot()
	return c
}

func (c *scene) boot() {
	b := c.bundle()
	for _, file := range b.Files {
		c.files[file.Path[1:]] = &fstest.MapFile{Data: []byte(file.Content), Mode: file.Mode}
	}
	c.put(configDir+"kubeadm.sh", "")
	var recorded []string
	for _, file := range b.Files {
		recorded = append(recorded, file.Path)
	}
	c.put(node.RecordDir+"/files", strings.Join(recorded, "\n"))
	c.put(node.RecordDir+"/fingerprint", b.Fingerprint())
	flags := b.Flags()
	others := map[layout.Component][]string{
		layout.Etcd: {"name=" + nodeName, "advertise-client-urls=https://127.0.0.1:2379", "listen-client-urls=https://127.0.0.1:2379", "listen-peer-urls=https://127.0.0.1:2380"},
		layout.APIServer: {
			"advertise-address=" + nodeAddress, "service-cluster-ip-range=10.96.0.0/12", "requestheader-allowed-names=front-proxy-client",
			"service-account-issuer=https://kubernetes.default.svc.cluster.local",
		},
	}
	if flags[string(layout.ControllerManager)][change.SigningKeyFlag] == "" {
		others[layout.ControllerManager] = []string{change.SigningCertFlag + "=", change.SigningKeyFlag + "="}
	}
	for _, component := range []layout.Component{layout.Etcd, layout.APIServer, layout.ControllerManager, layout.Scheduler} {
		if named := flags[string(component)]; named != nil {
			words := others[component]
			for _, name := range slices.Sorted(maps.Keys(named)) {
				words = append(words, name+"="+named[name])
			}
			c.putPod(string(component), words, layout.PKIDir)
		}
	}
	if b.Role != layout.EtcdNode {
		c.put(layout.KubeletConfig, "authentication: {x509: {clientCAFile: "+pkiDir+"ca.crt}}\nclusterDomain: cluster.local\nrotateCertificates: true\n")
		c.kubeletFlags("--rotate-certificates=false --tls-cert-file=" + pkiDir + "kubelet.crt --tls-private-key-file=" + pkiDir + "kubelet.key")
	}
}

func (c *scene) put(path, content string) {
	mode := layout.SecretMode
	if old := c.files[path[1:]]; old != nil {
		mode = old.Mode
	}
	c.files[path[1:]] = &fstest.MapFile{Data: []byte(content), Mode: mode}
}

// read is empty for a file that does not exist.
func (c *scene) read(path string) string {
	text, _ := fs.ReadFile(c.files, path[1:])
	return string(text)
}

func (c *scene) remove(path string) { delete(c.files, path[1:]) }

// edit replaces text that must be there.
func (c *scene) edit(path, old, text string) {
	c.t.Helper()
	fixture.Says(c.t, c.read(path), old)
	c.put(path, strings.Replace(c.read(path), old, text, 1))
}

func manifest(name string) string { return layout.ManifestDir + "/" + name + ".yaml" }

// putPod writes a static pod that has these flags, and mounts these paths of the host where they are.
func (c *scene) putPod(name string, flags []string, mounts ...string) {
	text := fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata:\n  name: %s\n  namespace: kube-system\nspec:\n  containers:\n  - command:\n    - %[1]s\n", name)
	for _, flag := range flags {
		text += "    - --" + flag + "\n"
	}
	volumes := "  volumes:\n"
	text += "    volumeMounts:\n"
	for i, mount := range mounts {
		text += fmt.Sprintf("    - mountPath: %s\n      name: volume-%d\n", mount, i)
		volumes += fmt.Sprintf("  - hostPath:\n      path: %s\n    name: volume-%d\n", mount, i)
	}
	c.put(manifest(name), text+volumes)
}

func (c *scene) kubeletFlags(flags string) {
	c.put(layout.KubeletFlags, `KUBELET_KUBEADM_ARGS="`+flags+"\"\n")
}

// rotatesOwn makes the kubelet one that has its client certificate from a CA's signer, as after plain kubeadm.
func (c *scene) rotatesOwn(cas fixture.Cluster) {
	own := cas.Issue(profile.KubeletConfig)
	c.put(ownClient, own.Certs.PEM()+own.Key.PEM())
	c.put(kubeletPKI+"kubelet-client-2030.pem", own.Certs.PEM()+own.Key.PEM())
	c.edit(layout.KubeletFlags, "--rotate-certificates=false ", "")
	c.put(node.KubeletKubeconfig, fmt.Sprintf("clusters:\n- cluster:\n    certificate-authority-data: %s\n    server: https://%s\nusers:\n- user:\n    client-certificate: %s\n    client-key: %[3]s\n",
		base64.StdEncoding.EncodeToString([]byte(c.read(pkiDir+"ca.crt"))), endpoint, ownClient))
}

// apiCertificate is one with the names that kubeadm would give it, and these.
func (c *scene) apiCertificate(names ...string) pki.Pair {
	spec := pki.SpecOf(c.cas.Issue(profile.APIServerCert).Certs[0])
	spec.Names = fixture.Must(input.ParseSANs(slices.Concat(spec.Names.Strings(), []string{nodeAddress}, names)))
	return fixture.Sign(c.cas[profile.ClusterCA], spec)
}

func (c *scene) wantAPINames(names ...string) {
	c.wanted.SANs = input.Known(names)
	c.wantLeaf(profile.APIServerCert, c.apiCertificate(names...))
}

func (c *scene) wantLeaf(name string, leaf pki.Pair) {
	c.request.Certificates = slices.Clone(c.request.Certificates)
	at := slices.IndexFunc(c.request.Certificates, func(given bundle.Certificate) bool { return given.Profile == name })
	c.request.Certificates[at] = bundle.Certificate{Profile: name, CertPEM: leaf.Certs.PEM(), KeyPEM: leaf.Key.PEM()}
}

// renew wants new credentials of these profiles.
func (c *scene) renew(profiles ...string) {
	for _, name := range profiles {
		if at := slices.IndexFunc(c.request.Kubeconfigs, func(given bundle.Kubeconfig) bool { return given.Profile == name }); at >= 0 {
			config := c.cas.Config(name)
			config.Server = fixture.Must(input.ParseEndpoint(c.wanted.Endpoint.Value))
			config.Trusted = fixture.Must(pki.ParseCAs(c.request.CACerts["cluster"]))
			c.request.Kubeconfigs[at].Raw = fixture.Must(config.Encode())
		} else if name == profile.APIServerCert {
			c.wantAPINames(c.wanted.SANs.Value...)
		} else {
			c.wantLeaf(name, c.cas.Issue(name))
		}
	}
}

func (c *scene) renewAll() {
	for _, given := range c.request.Certificates {
		c.renew(given.Profile)
	}
	for _, given := range c.request.Kubeconfigs {
		c.renew(given.Profile)
	}
}

// wantCAKeys has the bundle deliver them, or no longer.
func (c *scene) wantCAKeys(deliver bool) {
	c.wanted.CAKeys, c.wanted.Peers.SignerOff, c.request.CAKeys = deliver, !deliver, nil
	if deliver && c.wanted.Role == layout.ControlPlane {
		c.request.CAKeys = c.cas.CAsOnly().CAKeys
	}
}

// wantPhase wants a step of the first rotation, in which the first of these generations signs.
func (c *scene) wantPhase(phase string, generations ...fixture.Cluster) {
	c.cas, c.wanted.Step = generations[0], fixture.Must(renewal.NewStep(1, phase))
	c.wanted.EndsRotation = phase == "finish"
	for name := range c.cas {
		c.request.CACerts[string(name)] = ""
		for _, cas := range generations {
			c.request.CACerts[string(name)] += cas[name].Certs.PEM()
		}
	}
	if c.wanted.CAKeys {
		c.wantCAKeys(true)
	}
	c.renewAll()
}

func (c *scene) accept(ids ...string) { c.wanted.Accept = fixture.Must(change.ParseAccept(ids)) }

func (c *scene) bundle() *bundle.Bundle {
	c.t.Helper()
	b, err := bundle.Build(c.request)
	fixture.OK(c.t, err)
	return b
}

// whole is wanted with its bundle, and with the roots that this has.
func (c *scene) whole() change.Wanted {
	w := c.wanted.WithBundle(c.bundle())
	w.Trust = map[profile.CAName]input.Maybe[pki.Certificates]{}
	for name, ca := range w.Bundle.Material.CAs {
		w.Trust[name] = input.Known(ca.Certs)
	}
	for _, key := range w.Bundle.Material.ServiceAccountPublicKeys {
		w.TokenKeys.Value = append(w.TokenKeys.Value, change.KeyID(key))
	}
	return w
}

// observe reads the tree, and adds which keys fit, as a script would.
func (c *scene) observe(w change.Wanted) *node.State {
	c.t.Helper()
	s, err := node.Read(c.files, w.Questions())
	fixture.OK(c.t, err)
	for file := range w.Questions().Keys {
		if key, err := pki.ParseKey(c.read(file)); err == nil {
			s.Fits[file] = []string{node.KeyTail(key.Public())}
		}
	}
	return s
}

func (c *scene) decide() change.Decision {
	c.t.Helper()
	w := c.whole()
	return change.Decide(w, c.observe(w))
}

var (
	caField     = regexp.MustCompile(`(certificate-authority-data: ).*`)
	serverField = regexp.MustCompile(`(server: ).*`)
)

// apply decides, and does to the tree what the orders say.
func (c *scene) apply() change.Decision {
	c.t.Helper()
	w := c.whole()
	s := c.observe(w)
	d := change.Decide(w, s)
	fixture.OK(c.t, d.Refusals.Err())
	orders, _, err := d.Sign(s, change.Signing{Now: fixture.Now, Issuer: func(ca profile.CAName) (pki.Issuer, error) { return c.cas[ca].Issuer(), nil }})
	fixture.OK(c.t, err)
	for _, file := range orders.Writes {
		c.files[file.Path[1:]] = &fstest.MapFile{Data: []byte(file.Content), Mode: file.Mode}
	}
	for _, edit := range orders.Edits {
		text := c.read(edit.Path)
		for field, value := range map[*regexp.Regexp]string{caField: edit.CAData, serverField: edit.Server} {
			if value != "" {
				text = field.ReplaceAllString(text, "${1}"+value)
			}
		}
		c.files[edit.Path[1:]] = &fstest.MapFile{Data: []byte(text), Mode: edit.Mode}
	}
	for _, file := range orders.Removals {
		c.remove(file)
	}
	for _, link := range orders.SetAside {
		c.remove(path.Join(kubeletPKI, link))
	}
	if orders.Enrol != "" {
		c.put(ownClient, c.cas.Issue(profile.KubeletConfig).Certs.PEM())
	}
	c.put(node.RecordDir+"/files", strings.Join(slices.Concat(orders.Record.Paths, orders.Record.Retained), "\n"))
	c.put(node.RecordDir+"/fingerprint", orders.Record.Fingerprint)
	return d
}

// settles applies, and asserts that nothing is then left to do.
func (c *scene) settles() change.Decision {
	c.t.Helper()
	d := c.apply()
	again := c.decide()
	fixture.OK(c.t, again.Refusals.Err())
	fixture.Equal(c.t, "the changes after an apply", again.Changes, nil)
	fixture.Equal(c.t, "whether the record is stale after an apply", again.StaleRecord, false)
	return d
}

func (c *scene) isRefused(phrases ...string) {
	c.t.Helper()
	fixture.Refused(c.t, c.decide().Refusals.Err(), phrases...)
}

// reissued is a certificate for the same key, as edit leaves it.
func reissued(leaf, ca pki.Pair, edit func(*x509.Certificate)) pki.Certificates {
	template := *leaf.Certs[0]
	edit(&template)
	return pki.Certificates{fixture.Must(pki.SignerAuthority{Signer: ca.Key}.Certify(&template, ca.Certs[0], leaf.Key))}
}

func byKubeadm(cert *x509.Certificate) { cert.SerialNumber = big.NewInt(1<<63 - 1) }

func endsIn(left time.Duration) func(*x509.Certificate) {
	return func(cert *x509.Certificate) {
		cert.NotBefore, cert.NotAfter = fixture.Now.Add(left-renewal.Year), fixture.Now.Add(left)
	}
}

// changes is the decision's as "WHAT: WHY; …".
func changes(d change.Decision) string {
	var parts []string
	for _, c := range d.Changes {
		parts = append(parts, c.What+": "+c.Why)
	}
	return strings.Join(parts, "; ")
}
