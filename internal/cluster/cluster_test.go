package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

type machines = map[string]cluster.Addresses

// at makes addresses, of which "?" is not known yet.
func at(entries ...string) cluster.Addresses {
	var addresses cluster.Addresses
	for _, entry := range entries {
		addresses = append(addresses, input.Maybe[string]{Value: strings.Trim(entry, "?"), Unknown: entry == "?"})
	}
	return addresses
}

// newCluster has two control planes and a worker, unless a change says otherwise.
func newCluster(changes ...func(*cluster.Settings)) *cluster.Cluster {
	settings := cluster.Settings{
		Endpoint: input.Known("API.example.com"), InitNode: "cp-1",
		ControlPlanes: machines{"cp-1": at("192.0.2.11"), "cp-2.example.com": at("FD00::12", "cp-2.example.net")},
		Workers:       machines{"w-1": at("192.0.2.21")},
	}
	for _, change := range changes {
		change(&settings)
	}
	return fixture.Must(cluster.New(settings))
}

func withEtcdHost(s *cluster.Settings)    { s.EtcdNodes = machines{"e-1": at("192.0.2.5")} }
func withForeignEtcd(s *cluster.Settings) { s.ForeignEtcd = true }
func withKubespray(s *cluster.Settings)   { s.Layout = "kubespray" }
func withCAKeys(s *cluster.Settings)      { s.DeliverCAKeys = true }
func issuedOnNode(s *cluster.Settings)    { s.IssueOnNode = true }

func nodeNamed(c *cluster.Cluster, name string) cluster.Node {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n cluster.Node) bool { return n.Name == name })]
}

func credentialOf(c *cluster.Cluster, node, profileName string) cluster.Credential {
	held := nodeNamed(c, node).Credentials
	return held[slices.IndexFunc(held, func(c cluster.Credential) bool { return c.Profile.Name == profileName })]
}

func TestEachNodesCredentials(t *testing.T) {
	const (
		api     = "apiserver apiserver-kubelet-client front-proxy-client admin controller-manager scheduler kubelet kubelet-server "
		member  = "etcd-server etcd-peer etcd-healthcheck-client "
		client  = "apiserver-etcd-client "
		sprayed = "etcd-member etcd-admin "
	)
	for _, test := range []struct {
		cluster    *cluster.Cluster
		node, want string
	}{
		{newCluster(), "cp-1", api + member + client + "super-admin"},
		{newCluster(), "cp-2.example.com", api + member + client},
		{newCluster(), "w-1", "kubelet kubelet-server"},
		{newCluster(withCAKeys), "cp-2.example.com", api + member + client},
		{newCluster(withEtcdHost), "cp-2.example.com", api + client},
		{newCluster(withEtcdHost), "e-1", member},
		{newCluster(withForeignEtcd), "cp-2.example.com", api + client},
		{newCluster(issuedOnNode), "cp-1", ""},
		{newCluster(issuedOnNode), "w-1", "kubelet"},
		{newCluster(issuedOnNode, withEtcdHost), "cp-1", client},
		{newCluster(issuedOnNode, withEtcdHost), "e-1", member},
		{newCluster(withKubespray), "cp-2.example.com", api + sprayed + "etcd-node"},
		{newCluster(withKubespray, withEtcdHost), "cp-2.example.com", api + "etcd-node"},
		{newCluster(withKubespray, withEtcdHost), "e-1", sprayed},
	} {
		var got []string
		for _, held := range nodeNamed(test.cluster, test.node).Credentials {
			got = append(got, held.Profile.Name)
		}
		fixture.Equal(t, test.node+"'s credentials", input.Set(got), input.Set(strings.Fields(test.want)))
	}
}

func TestWhoHoldsTheRoots(t *testing.T) {
	for _, test := range []struct {
		cluster *cluster.Cluster
		role    layout.Role
		want    string
	}{
		{newCluster(), layout.ControlPlane, "{[cluster etcd front-proxy] [] true}"},
		{newCluster(withCAKeys), layout.ControlPlane, "{[cluster etcd front-proxy] [cluster etcd front-proxy] true}"},
		{newCluster(issuedOnNode, withForeignEtcd), layout.ControlPlane, "{[cluster etcd front-proxy] [cluster front-proxy] true}"},
		{newCluster(withCAKeys), layout.Worker, "{[cluster] [] false}"},
		{newCluster(withCAKeys, withEtcdHost), layout.EtcdNode, "{[etcd] [] false}"},
	} {
		fixture.Equal(t, string(test.role), fmt.Sprint(test.cluster.Roots(test.role)), test.want)
	}
}

func TestTheNamesThatCertificatesBear(t *testing.T) {
	const service = "kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc."
	network := func(s *cluster.Settings) {
		s.ServiceCIDRs, s.ClusterDomain, s.ExtraSANs = input.Known([]string{"172.20.0.0/16"}), input.Known("k8s.example"), input.Known([]string{"lb.example.com"})
	}
	for _, test := range []struct {
		cluster                      *cluster.Cluster
		node, profile, subject, want string
	}{
		{newCluster(), "cp-1", "apiserver", "kube-apiserver", "api.example.com cp-1 " + service + "cluster.local 10.96.0.1 192.0.2.11"},
		{newCluster(network), "cp-1", "apiserver", "kube-apiserver", "api.example.com cp-1 " + service + "k8s.example lb.example.com 172.20.0.1 192.0.2.11"},
		{newCluster(), "cp-2.example.com", "etcd-peer", "cp-2.example.com", "cp-2.example.com cp-2.example.net localhost 127.0.0.1 ::1 fd00::12"},
		{newCluster(), "w-1", "kubelet-server", "system:node:w-1", "w-1 192.0.2.21"},
		{newCluster(), "w-1", "kubelet", "system:node:w-1", ""},
		{
			newCluster(withKubespray), "cp-1", "apiserver", "kube-apiserver",
			"api.example.com cp-1 cp-2 cp-2.example.com cp-2.example.net " + service + "cluster.local localhost 10.233.0.1 127.0.0.1 192.0.2.11 ::1 fd00::12",
		},
		{newCluster(withKubespray), "cp-2.example.com", "etcd-node", "etcd-node-cp-2", ""},
		{
			newCluster(withKubespray, withEtcdHost, network), "e-1", "etcd-member", "etcd-member-e-1",
			"e-1 etcd etcd.kube-system etcd.kube-system.svc etcd.kube-system.svc.k8s.example localhost 127.0.0.1 192.0.2.5 ::1",
		},
	} {
		spec, known := fixture.Must(test.cluster.Spec(credentialOf(test.cluster, test.node, test.profile))).Get()
		what := test.node + "/" + test.profile
		fixture.Equal(t, what+" is known", known, true)
		fixture.Equal(t, what+"'s subject", spec.CommonName, test.subject)
		fixture.Equal(t, what+"'s names", strings.Join(spec.Names.Strings(), " "), test.want)
	}
}

func TestWhereEachKubeconfigFindsTheAPI(t *testing.T) {
	const endpoint = "api.example.com:6443"
	port := func(s *cluster.Settings) { s.APIPort = input.Known(8443) }
	for _, test := range []struct {
		cluster             *cluster.Cluster
		node, profile, want string
	}{
		{newCluster(port), "cp-1", "admin", endpoint},
		{newCluster(port), "cp-1", "super-admin", endpoint},
		{newCluster(port), "cp-1", "scheduler", "192.0.2.11:8443"},
		{newCluster(), "cp-2.example.com", "controller-manager", "[fd00::12]:6443"},
		{newCluster(), "cp-1", "kubelet", endpoint},
		{newCluster(withCAKeys), "cp-1", "kubelet", "192.0.2.11:6443"},
		{newCluster(withCAKeys), "cp-2.example.com", "kubelet", endpoint},
	} {
		fixture.Equal(t, test.node+"/"+test.profile, credentialOf(test.cluster, test.node, test.profile).Server.Authority, input.Known(test.want))
	}
	local := func(s *cluster.Settings) { s.Endpoint = input.Known("localhost") }
	fixture.Equal(t, "a person's", newCluster(local).Admin.Server.Authority, input.Known("localhost:6443"))
	fixture.Equal(t, "a person's, past Kubespray's balancer", newCluster(local, withKubespray).Admin.Server.Authority, input.Known("192.0.2.11:6443"))
}

func TestOnlyWhatDependsOnAnUnknownIsUnknown(t *testing.T) {
	unknowns := func(change func(*cluster.Settings)) string {
		c := newCluster(change)
		var found []string
		for _, node := range c.Nodes {
			for _, held := range node.Credentials {
				if fixture.Must(c.Spec(held)).Unknown || held.Server.Authority.Unknown {
					found = append(found, firstLabelOf(node.Name)+"/"+held.Profile.Name)
				}
			}
		}
		return strings.Join(found, " ")
	}
	fixture.Equal(t, "a worker's address", unknowns(func(s *cluster.Settings) { s.Workers["w-1"] = at("?") }), "w-1/kubelet-server")
	fixture.Equal(t, "a second address", unknowns(func(s *cluster.Settings) { s.ControlPlanes["cp-1"] = at("192.0.2.11", "?") }),
		"cp-1/apiserver cp-1/etcd-server cp-1/etcd-peer cp-1/kubelet-server")
	fixture.Equal(t, "the domain", unknowns(func(s *cluster.Settings) { s.ClusterDomain = input.Unknown[string]() }), "cp-1/apiserver cp-2/apiserver")
	fixture.Equal(t, "the endpoint", unknowns(func(s *cluster.Settings) { s.Endpoint = input.Unknown[string]() }),
		"cp-1/apiserver cp-1/admin cp-1/super-admin cp-1/kubelet cp-2/apiserver cp-2/admin cp-2/kubelet w-1/kubelet")
}

func firstLabelOf(name string) string { return strings.Split(name, ".")[0] }

func TestANodesFirstAddress(t *testing.T) {
	for want, typed := range map[string]cluster.Addresses{
		"":                nil,
		"10.0.0.11":       at("10.0.0.11."),
		"10.0.0.12":       at("", " 10.0.0.12, fd00::12"),
		"10.0.0.13":       at("::ffff:10.0.0.13", "?"),
		"fd00::14":        at("[FD00:0::14]"),
		"w-1.example.com": at("w-1.example.com", "10.0.0.15"),
		"10.0.0.16:2222":  at("10.0.0.16:2222"),
	} {
		fixture.Equal(t, fmt.Sprint(typed), typed.First(), input.Known(want))
	}
	fixture.Equal(t, "behind a blank", at("", "?", "10.0.0.11").First(), input.Unknown[string]())
}

// What is issued from a Cluster alone, with no module, makes a whole bundle for every node.
func TestEveryNodeGetsAllThatItsBundleNeeds(t *testing.T) {
	roots := fixture.NewCluster()
	for _, c := range []*cluster.Cluster{
		newCluster(), newCluster(withCAKeys, withEtcdHost), newCluster(issuedOnNode), newCluster(issuedOnNode, withForeignEtcd),
		newCluster(withKubespray), newCluster(withKubespray, withEtcdHost),
	} {
		for _, node := range c.Nodes {
			request := bundle.Request{Role: string(node.Role), Layout: c.Layout.Name, Parts: bundle.Parts{CACerts: map[string]string{}, CAKeys: map[string]string{}}}
			if c.Layout.Naming.EtcdFilesByNode {
				request.NodeName = node.Name
			}
			if c.ExternalEtcd && node.Role == layout.ControlPlane {
				request.Etcd = "external"
			}
			holds := c.Roots(node.Role)
			for _, ca := range holds.CAs {
				request.CACerts[string(ca)] = roots[ca].Certs.PEM()
			}
			for _, ca := range holds.CAKeys {
				request.CAKeys[string(ca)] = roots[ca].Key.PEM()
			}
			if holds.AccountKey {
				request.ServiceAccountKey = fixture.Key().PEM()
			}
			for _, held := range node.Credentials {
				pair := fixture.Sign(roots[held.Profile.Signer], fixture.Must(c.Spec(held)).Value)
				if held.Profile.Kind == profile.Leaf {
					request.Certificates = append(request.Certificates, bundle.Certificate{Profile: held.Profile.Name, CertPEM: pair.Certs.PEM(), KeyPEM: pair.Key.PEM()})
					continue
				}
				config := roots.Config(held.Profile.Name)
				config.Chain, config.Key, config.Server = pair.Certs, pair.Key, fixture.Must(input.ParseEndpoint(held.Server.Authority.Value))
				request.Kubeconfigs = append(request.Kubeconfigs, bundle.Kubeconfig{Profile: held.Profile.Name, Raw: fixture.Must(config.Encode())})
			}
			_, err := bundle.Build(request)
			fixture.OK(t, err)
		}
	}
}
