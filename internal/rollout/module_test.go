package rollout_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// The first rotation's steps, counted in phases.
const (
	trust = iota + 1
	sign
	finish
)

// roots are one generation's.
type roots struct {
	cas      fixture.Cluster
	tokenKey pki.Key
}

// module does the cluster module's wiring, in a thousandth of Terraform's time.
type module struct {
	settings cluster.Settings
	// variables are further ones of the module, for the kubeadm files.
	variables      input.Fields
	step           int
	pools          map[string]token.Bootstrap
	extraFiles     map[string]string
	olderTokenKeys []string
	// tellsSettings is false for a module whose output has none, as the released ones.
	tellsSettings bool
	// renewals counts those of a node's credentials, of a profile, or under "" of everything.
	renewals map[string]int

	// These are for keys on nodes. store is nil while the CA keys are in the state, and otherwise says whether a signature fails.
	life        time.Duration
	algorithm   pki.Algorithm
	hasTokenKey bool
	store       func() error

	now         func() time.Time
	generations map[int]roots
	issued      map[string]pki.Pair
}

func newModule(now func() time.Time) module {
	return module{
		settings: cluster.Settings{
			Endpoint:      input.Known("api.example.com"),
			ControlPlanes: map[string]cluster.Addresses{}, EtcdNodes: map[string]cluster.Addresses{}, Workers: map[string]cluster.Addresses{},
		},
		variables: input.Fields{}, pools: map[string]token.Bootstrap{}, renewals: map[string]int{},
		now: now, generations: map[int]roots{}, issued: map[string]pki.Pair{},
	}
}

func (m *module) generation(number int) roots {
	if _, made := m.generations[number]; !made {
		m.generations[number] = roots{fixture.NewCluster(), fixture.Key()}
	}
	return m.generations[number]
}

// rootsAt lists the generations that a step trusts, the signer first.
func (m *module) rootsAt(step int) (all []roots) {
	newest := (step + 2) / 3
	for _, number := range [][]int{{newest}, {newest - 1, newest}, {newest, newest - 1}}[step%3] {
		all = append(all, m.generation(number))
	}
	return all
}

func (m *module) signer() roots { return m.rootsAt(m.step)[0] }

func (m *module) trusted(step int, ca profile.CAName) (certs pki.Certificates) {
	for _, generation := range m.rootsAt(step) {
		certs = append(certs, generation.cas[ca].Certs...)
	}
	return certs
}

func (m *module) trustedPEM(step int) string { return m.trusted(step, profile.ClusterCA).PEM() }

// renewCA gives the cluster CA a new certificate for its key.
func (m *module) renewCA() {
	ca := m.signer().cas[profile.ClusterCA]
	cert := fixture.Must(pki.SelfSign(pki.Order{Spec: pki.SpecOf(ca.Certs[0]), Key: ca.Key, Now: m.now(), Life: 10 * renewal.Year, Renews: ca.Certs[0]}))
	m.signer().cas[profile.ClusterCA] = pki.Pair{Certs: pki.Certificates{cert}, Key: ca.Key}
}

// issue keeps a credential until its names, its signer or its count of renewals change.
func (m *module) issue(c *cluster.Cluster, name string, credential cluster.Credential) pki.Pair {
	spec, ca := fixture.Must(c.Spec(credential)).Value, m.signer().cas[credential.Profile.Signer]
	id := fmt.Sprintln(name, credential.Profile.Name, spec, string(ca.Certs[0].SubjectKeyId), m.renewals[""], m.renewals[name], m.renewals[credential.Profile.Name])
	if _, found := m.issued[id]; !found {
		key := fixture.Key()
		cert := fixture.Must(ca.Issuer().Issue(pki.Order{Spec: spec, Key: key, Now: m.now(), Life: renewal.Year}))
		m.issued[id] = pki.Pair{Certs: pki.Certificates{cert}, Key: key}
	}
	return m.issued[id]
}

func (m *module) kubeconfig(user string, server cluster.Server) kubeconfig.Config {
	return kubeconfig.Config{
		ClusterName: "kubernetes", UserName: user, Server: fixture.Must(input.ParseEndpoint(server.Authority.Value)), Trusted: m.trusted(m.step, profile.ClusterCA),
	}
}

// request has what all bundles of a role share, and a node's or a pool's kubeadm files.
func (m *module) request(c *cluster.Cluster, role layout.Role, files input.Value) bundle.Request {
	held := c.Roots(role)
	request := bundle.Request{Role: string(role), Layout: m.settings.Layout, ExtraFiles: map[string]string{}}
	request.CACerts, request.CAKeys = map[string]string{}, map[string]string{}
	if c.ExternalEtcd && role == layout.ControlPlane {
		request.Etcd = "external"
	}
	for _, ca := range held.CAs {
		request.CACerts[string(ca)] = m.trusted(m.step, ca).PEM()
	}
	for _, ca := range held.CAKeys {
		request.CAKeys[string(ca)] = m.signer().cas[ca].Key.PEM()
	}
	if held.AccountKey {
		request.ServiceAccountKey, request.ServiceAccountPublicKeys = m.signer().tokenKey.PEM(), m.tokenKeys()
	}
	maps.Copy(request.ExtraFiles, m.extraFiles)
	if script := files.Get("script"); script.IsGiven() {
		var documents []string
		for _, document := range files.Get("documents").Items() {
			documents = append(documents, asJSON(document))
		}
		request.ExtraFiles[kubeadm.ConfigPath], request.ExtraFiles[kubeadm.ScriptPath] = strings.Join(documents, "\n---\n"), script.Text()
		request.FileModes = map[string]string{kubeadm.ConfigPath: "0600", kubeadm.ScriptPath: "0755"}
	}
	return request
}

func (m *module) tokenKeys() (keys []string) {
	for _, generation := range m.rootsAt(m.step) {
		keys = append(keys, fixture.Must(pki.EncodePublicKeys(generation.tokenKey.Public())))
	}
	return append(keys, m.olderTokenKeys...)
}

func (m *module) node(c *cluster.Cluster, n cluster.Node, files input.Value) rollout.Node {
	request, planned := m.request(c, n.Role, files), map[string]change.Planned{}
	if c.Layout.Naming.EtcdFilesByNode && n.Role != layout.Worker {
		request.NodeName, request.ControlPlaneNames = n.Name, c.Names(layout.ControlPlane)
	}
	for _, credential := range n.Credentials {
		name, pair := credential.Profile.Name, m.issue(c, n.Name, credential)
		if credential.Profile.Kind == profile.Leaf {
			request.Certificates = append(request.Certificates, bundle.Certificate{Profile: name, CertPEM: pair.Certs.PEM(), KeyPEM: pair.Key.PEM()})
			names := input.NamesOf(pair.Certs[0].DNSNames, pair.Certs[0].IPAddresses).Strings()
			planned[name] = change.Planned{Digest: input.Known(node.Digest(pair.Certs.PEM())), Names: input.Known(names)}
			continue
		}
		config := m.kubeconfig(pair.Certs[0].Subject.CommonName, credential.Server)
		config.Chain, config.Key = pair.Certs, pair.Key
		text := fixture.Must(config.Encode())
		request.Kubeconfigs = append(request.Kubeconfigs, bundle.Kubeconfig{Profile: name, Raw: text})
		planned[name] = change.Planned{Digest: input.Known(node.Digest(text))}
	}
	fingerprint, build := built(request)
	return rollout.Node{Role: n.Role, Address: n.Address, Fingerprint: fingerprint, Bundle: build, Credentials: planned}
}

func (m *module) pool(c *cluster.Cluster, secret token.Bootstrap, files input.Value) rollout.Pool {
	request, config := m.request(c, layout.Worker, files), m.kubeconfig("bootstrap", c.Endpoint)
	config.Token = secret.Token()
	request.Kubeconfigs = []bundle.Kubeconfig{{Profile: profile.BootstrapKubelet, Raw: fixture.Must(config.Encode())}}
	id, rest, _ := strings.Cut(secret.Token(), ".")
	pool := rollout.Pool{TokenData: map[string]string{"token-id": id, "token-secret": rest}}
	pool.Fingerprint, pool.Bundle = built(request)
	return pool
}

func built(request bundle.Request) (input.Maybe[string], func() (*bundle.Bundle, error)) {
	b := fixture.Must(bundle.Build(request))
	return input.Known(b.Fingerprint()), func() (*bundle.Bundle, error) { return b, nil }
}

func (m *module) kubeadmFiles(c *cluster.Cluster) kubeadm.Files {
	return fixture.Must(kubeadm.Render(input.MapValue(m.allVariables(c))))
}

func (m *module) allVariables(c *cluster.Cluster) input.Fields {
	s := m.settings
	machines := func(all map[string]cluster.Addresses) input.Value {
		fields := input.Fields{}
		for name, addresses := range all {
			var texts []string
			for _, address := range addresses {
				texts = append(texts, address.Value)
			}
			fields[name] = input.MapValue(input.Fields{"addresses": input.TextsValue(texts...)})
		}
		return input.MapValue(fields)
	}
	variables := input.Fields{
		"files_revision": input.NumberValue("2"), "cluster_name": input.TextValue("kubernetes"), "layout": input.TextValue(c.Layout.Name),
		"endpoint": input.TextValue(s.Endpoint.Value), "extra_sans": input.TextsValue(s.ExtraSANs.Value...), "service_cidrs": input.TextsValue(c.ServiceCIDRs.Value...),
		"cluster_domain": input.TextValue(cmp.Or(s.ClusterDomain.Value, profile.DefaultClusterDomain)),
		"control_planes": machines(s.ControlPlanes), "etcd_nodes": machines(s.EtcdNodes), "workers": machines(s.Workers),
		"deliver_ca_keys": input.BoolValue(s.DeliverCAKeys), "issue_on_node": input.BoolValue(s.IssueOnNode),
		"ca_cert_hashes": input.TextsValue(pki.DiscoveryHash(m.signer().cas[profile.ClusterCA].Certs[0])),
	}
	if s.InitNode != "" {
		variables["init_node"] = input.TextValue(s.InitNode)
	}
	if s.ForeignEtcd {
		variables["etcd_endpoints"] = input.TextsValue("https://etcd.example.com:2379")
	}
	for name, secret := range m.pools {
		variables["worker_pools"] = variables["worker_pools"].With(input.TextValue(secret.Token()), name, "token")
	}
	maps.Copy(variables, m.variables)
	return variables
}

// output is the module's output for the rollout.
func (m *module) output() rollout.Cluster {
	c := fixture.Must(cluster.New(m.settings))
	files, cas := m.kubeadmFiles(c), map[string]string{}
	for _, ca := range profile.CAs() {
		cas[string(ca.Name)] = m.trusted(m.step, ca.Name).PEM()
	}
	out := rollout.Cluster{
		Generation: int64(m.step+2) / 3, Phase: []string{"finish", "trust", "sign"}[m.step%3],
		Endpoint: c.Endpoint.Authority, SANs: m.settings.ExtraSANs, APIPort: input.Known(cluster.DefaultPort), CAs: rollout.KnownTexts(cas),
		CAKeys: m.settings.DeliverCAKeys || m.settings.IssueOnNode, IssueOnNode: m.settings.IssueOnNode, ExternalEtcd: c.ExternalEtcd,
		Layout: m.settings.Layout, IssuerFlags: input.Known(files.IssuerFlags.Texts()), InitNode: m.settings.InitNode,
		Nodes: map[string]rollout.Node{}, Pools: map[string]rollout.Pool{},
	}
	if m.tellsSettings {
		out.Settings = files.Running
	}
	for _, key := range m.tokenKeys() {
		out.AccountKeyIDs.Value = append(out.AccountKeyIDs.Value, change.KeyID(fixture.Must(pki.ParsePublicKey(key))))
	}
	if m.settings.KeysOnNodes {
		variables := m.allVariables(c)
		delete(variables, "worker_pools")
		out.KeysOnNodes, c.Nodes = m.keysOnNodes(variables), nil
	}
	for _, n := range c.Nodes {
		out.Nodes[n.Name] = m.node(c, n, files.Nodes.Get(n.Name))
	}
	for name, secret := range m.pools {
		out.Pools[name] = m.pool(c, secret, files.Nodes.Get(name))
	}
	return out
}

// userData is a node's or a pool's files, by path.
func (m *module) userData(name string) map[string]string {
	out, files := m.output(), map[string]string{}
	build := out.Pools[name].Bundle
	if build == nil {
		build = out.Nodes[name].Bundle
	}
	for _, file := range fixture.Must(build()).Files {
		files[file.Path] = file.Content
	}
	return files
}

func asJSON(value input.Value) string {
	quoted := func(text string) string { return string(fixture.Must(json.Marshal(text))) }
	var parts []string
	switch value.Kind() {
	case input.KindText:
		return quoted(value.Text())
	case input.KindList:
		for _, item := range value.Items() {
			parts = append(parts, asJSON(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case input.KindMap:
		for _, name := range value.Names() {
			parts = append(parts, quoted(name)+": "+asJSON(value.Get(name)))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return cmp.Or(value.Text(), "null")
}
