package adopt

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

func (a *adoption) set(value input.Value, path ...string) {
	a.variables = a.variables.With(value, path...)
}

// setText leaves out what is the module's default.
func (a *adoption) setText(name, text, byDefault string) {
	if text != "" && text != byDefault {
		a.set(input.TextValue(text), name)
	}
}

func (a *adoption) configured(path ...string) string {
	text, _ := yamldoc.Field[string](a.kubeadm.Document, path...)
	return text
}

// describeCluster sets the variables that the certificates depend on. What runs counts for more than what kubeadm once recorded.
func (a *adoption) describeCluster() {
	server := a.first.Service(layout.APIServer)
	port := cmp.Or(server.Flag("secure-port"), strconv.Itoa(cluster.DefaultPort))
	a.setText("cluster_name", cmp.Or(a.configured("clusterName"), kubeconfig.DefaultClusterName), "")
	a.setText("layout", a.first.Layout.Name, layout.KubeadmName)
	a.setText("endpoint", a.endpoint(port), "")
	if port != strconv.Itoa(cluster.DefaultPort) {
		a.set(input.NumberValue(port), "api_port")
	}
	ranges := cmp.Or(server.Flag("service-cluster-ip-range"), a.configured("networking", "serviceSubnet"), a.first.Layout.ServiceCIDR)
	a.set(input.TextsValue(slices.Collect(input.SplitList(ranges))...), "service_cidrs")
	domain := cmp.Or(a.first.Service(layout.Kubelet).Flag("cluster-domain"), a.configured("networking", "dnsDomain"))
	a.setText("cluster_domain", layout.CanonicalDomain(domain), profile.DefaultClusterDomain)
	a.set(input.BoolValue(true), "keys_on_nodes")
	a.set(input.BoolValue(a.hasSigner()), "deliver_ca_keys")
	if a.etcdEndpoints != nil {
		a.set(input.TextsValue(a.etcdEndpoints...), "etcd_endpoints")
	}

	// Clients that take only RSA go on working, and leaves last as long as they did.
	served := a.first.Certificates(server.HostPath(server.Flag("tls-cert-file")))
	a.setText("key_algorithm", string(change.AlgorithmLike(served)), string(pki.ECDSAP256))
	if life, err := time.ParseDuration(a.configured("certificateValidityPeriod")); err == nil && life != renewal.LeafDefaults().Life {
		a.setText("validity_period", renewal.FormatDuration(life), "")
	}
	a.setNodes()
	a.listOtherEndpoints()
}

func (a *adoption) setNodes() {
	for _, role := range cluster.Roles() {
		group := input.Fields{}
		for _, n := range a.nodes {
			if n.Role == role {
				group[n.Name] = input.MapValue(input.Fields{"addresses": input.TextsValue(n.addresses...)})
			}
		}
		if len(group) > 0 {
			a.set(input.MapValue(group), cluster.VariableOf(role))
		}
	}
}

// endpoint always has its port, which kubeadm takes from the API server where its own has none.
func (a *adoption) endpoint(apiPort string) string {
	if a.first.Layout.Naming.LocalBalancer && slices.ContainsFunc(a.reached(layout.ControlPlane, layout.Worker), usesLoopback) {
		return net.JoinHostPort("localhost", apiPort)
	}
	for _, text := range []string{a.kubeadm.Endpoint(), a.first.Kubeconfig(node.AdminKubeconfig).Server} {
		if endpoint, err := input.ParseEndpoint(text); err == nil {
			if endpoint.Port == 0 {
				return net.JoinHostPort(endpoint.Host.String(), apiPort)
			}
			return endpoint.Authority()
		}
	}
	return a.first.Service(layout.APIServer).Authority()
}

func usesLoopback(n *Node) bool {
	host := hostOf(n.state.Kubeconfig(node.KubeletKubeconfig).Server)
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// listOtherEndpoints adds a remark for each worker whose kubelet reaches the API at an address other than the endpoint.
func (a *adoption) listOtherEndpoints() {
	endpoint := a.variables.Get("endpoint").Text()
	for _, n := range a.reached(layout.Worker) {
		server, err := input.ParseEndpoint(n.state.Kubeconfig(node.KubeletKubeconfig).Server)
		if err == nil && server.Authority() != endpoint && (!usesLoopback(n) || !a.first.Layout.Naming.LocalBalancer) {
			a.left.add(n.Name, "its kubelet reaches the API at %s. The module has one endpoint, so the first apply may point that kubelet at %s", server.Authority(), endpoint)
		}
	}
}

// described is the cluster that the module would make of the variables.
func (a *adoption) described() (*cluster.Cluster, error) {
	settings, err := cluster.ReadSettings(input.MapValue(cluster.Only(a.variables, cluster.SettingsType().Names())))
	if err != nil {
		return nil, err
	}
	return cluster.New(settings.Value)
}
