package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// maxWorkers is Kubernetes' own limit for a cluster.
const maxWorkers = 5000

type workerCertsModel struct {
	CA           types.Object `tfsdk:"ca"`
	Server       types.String `tfsdk:"server"`
	ClusterName  types.String `tfsdk:"cluster_name"`
	TrustedCAPEM types.String `tfsdk:"trusted_ca_pem"`
	KeyAlgorithm types.String `tfsdk:"key_algorithm"`
	Serving      types.Bool   `tfsdk:"serving_certificates"`
	Nodes        types.Map    `tfsdk:"nodes"`
	Credentials  types.Map    `tfsdk:"credentials"`
	timing
}

func workerCredentialsType() types.ObjectType {
	return types.ObjectType{AttrTypes: map[string]attr.Type{"cert_pem": types.StringType, "private_key_pem": types.StringType, "kubeconfig_raw": types.StringType}}
}

// workers is a k8spki_worker_certs, parsed.
type workers struct {
	model workerCertsModel
	// shared is what all credentials have in common, and file what all kubeconfigs do.
	shared credential.Wanted
	file   kubeconfig.Config
	nodes  []*worker
}

type worker struct {
	name string
	// serving is nil without a serving certificate.
	serving, client *credential.Member
	// entry is its part of the credentials output, once that is published.
	entry types.Object
}

func readWorkers(ctx context.Context, config tfsdk.Config, r *report) *workers {
	w := &workers{shared: credential.Wanted{Kind: input.Known(credential.Leaf), IdentityArguments: []string{"nodes"}}}
	m := &w.model
	if r.Append(config.Get(ctx, m)...); r.HasError() {
		return w
	}
	if m.Serving.IsNull() {
		m.Serving = types.BoolValue(true)
	}
	file := kubeconfigFile{Server: m.Server, ClusterName: m.ClusterName, TrustedCAPEM: m.TrustedCAPEM}
	file.CA, file.KeyAlgorithm = m.CA, m.KeyAlgorithm
	w.file = file.settings(r)
	file.wantKey(&w.shared, pki.ECDSAP256, r)
	wantIssuer(&w.shared, m.CA, r)
	m.wantTiming(&w.shared, leafDefaults(), r)
	if !r.HasError() {
		r.check("nodes", w.readNodes())
	}
	return w
}

func (w *workers) readNodes() error {
	nodes, seen := w.model.Nodes.Elements(), map[string]string{}
	if len(nodes) > maxWorkers {
		return fmt.Errorf("%d nodes are over the limit of %d; split them between several resources, or use a worker pool", len(nodes), maxWorkers)
	}
	if _, err := workerNodesType().Decode("nodes", toInputValue(w.model.Nodes)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		node, _ := nodes[name].(types.Map)
		next := &worker{name: name}
		var err error
		next.client, err = w.member(name, profile.KubeletConfig, "kubeconfig", types.ListNull(types.StringType))
		if err == nil && !w.model.Serving.Equal(types.BoolValue(false)) {
			next.serving, err = w.member(name, "kubelet-server", "certificate", workerAddresses(node))
		}
		if err != nil {
			return fmt.Errorf("node %s: %w", input.Quote(name), err)
		}
		user := next.client.Wanted.Spec.Value.CommonName
		if other, taken := seen[user]; taken {
			return fmt.Errorf("%s and %s are one node; remove one of them", input.Quote(other), input.Quote(name))
		}
		seen[user], w.nodes = name, append(w.nodes, next)
	}
	return nil
}

func (w *workers) member(node, profileName, noun string, addresses types.List) (*credential.Member, error) {
	row, err := profile.Lookup(profileName, profile.Leaf|profile.Kubeconfig)
	if err != nil {
		return nil, err
	}
	m := &credential.Member{Node: node, Wanted: w.shared}
	m.Wanted.Title = describe(profileName, noun, types.StringValue(node))
	in := profile.Inputs{NodeName: input.Known(&node), SANs: maybeItems(addresses)}
	if err = wantProfile(&m.Wanted, row, in); m.Wanted.Spec.Unknown {
		awaitSpec(&m.Wanted, "addresses")
	}
	return m, err
}

func (n *worker) members() credential.Group {
	if n.serving == nil {
		return credential.Group{n.client}
	}
	return credential.Group{n.serving, n.client}
}

func (w *workers) group() credential.Group {
	var group credential.Group
	for _, n := range w.nodes {
		group = append(group, n.members()...)
	}
	return group
}

// storedCredentials reads a node's entry in the credentials output. What it lacks is nil.
func storedCredentials(entry attr.Value, common credential.Stored) (serving, client *credential.Stored) {
	object, _ := entry.(types.Object)
	if cert := childString(object, "cert_pem"); given(cert) {
		serving = new(common)
		serving.CertPEM, serving.KeyPEM = cert.ValueString(), optional(childString(object, "private_key_pem"))
	}
	if raw := childString(object, "kubeconfig_raw"); given(raw) {
		client = new(common)
		// Without a certificate it is found to be damaged, and reissued.
		if file, err := kubeconfig.Parse(raw.ValueString()); err == nil && file.Chain != nil {
			client.CertPEM, client.KeyPEM = file.Chain.PEM(), new(file.Key.PEM())
		}
	}
	return serving, client
}

func (w *workers) decide(ctx context.Context, prior workerCertsModel, refreshed, now time.Time) error {
	entries := prior.Credentials.Elements()
	common := credential.Stored{IssuerPEM: storedIssuer(prior.CA), ValidityPeriod: prior.ValidityPeriod.ValueString(), RefreshedAt: refreshed}
	return inParallel(ctx, w.nodes, func(n *worker) error {
		serving, client := storedCredentials(entries[n.name], common)
		if n.client.Stored = client; n.serving != nil {
			n.serving.Stored = serving
		}
		for _, m := range n.members() {
			m.Decide(now)
		}
		return nil
	})
}

// takePlanned takes over every credential that the plan kept, and returns the others.
func (w *workers) takePlanned() (missing credential.Group, err error) {
	entries := w.model.Credentials.Elements()
	for _, n := range w.nodes {
		serving, client := storedCredentials(entries[n.name], credential.Stored{})
		for _, m := range n.members() {
			planned := client
			if m == n.serving {
				planned = serving
			}
			if planned == nil {
				missing = append(missing, m)
			} else if err := m.Keep(*planned); err != nil {
				return nil, err
			}
		}
	}
	return missing, nil
}

// publish sets every output from the members' material, as it is at a given time.
func (w *workers) publish(ctx context.Context, at time.Time) error {
	m, kind := &w.model, workerCredentialsType()
	if err := inParallel(ctx, w.nodes, w.publishNode); err != nil {
		return err
	}
	entries := make(map[string]attr.Value, len(w.nodes))
	for _, n := range w.nodes {
		entries[n.name] = n.entry
	}
	m.Credentials = types.MapValueMust(kind, entries)

	group := w.group()
	switch {
	case m.Nodes.IsUnknown():
		m.Credentials = types.MapUnknown(kind)
		fallthrough
	case m.Serving.IsUnknown(), slices.ContainsFunc(group, func(m *credential.Member) bool { return !m.Decision.Material.Complete }):
		m.publishTimes(w.shared, credential.Material{}, at)
	case len(group) == 0:
		m.publishTimes(w.shared, credential.Material{Complete: true}, at)
	default:
		span := func(m *credential.Member) renewal.Span { return m.Decision.Material.Span }
		due := slices.MinFunc(group, func(a, b *credential.Member) int { return a.RenewAt().Compare(b.RenewAt()) })
		m.publishTimes(w.shared, due.Decision.Material, at)
		m.setSpan(span(slices.MinFunc(group, func(a, b *credential.Member) int { return span(a).End.Compare(span(b).End) })))
	}
	return nil
}

func (w *workers) publishNode(n *worker) error {
	cert, key, raw := types.StringNull(), types.StringNull(), types.StringUnknown()
	switch {
	case w.model.Serving.IsUnknown():
		makeUnknown(&cert, &key)
	case n.serving != nil:
		material := n.serving.Decision.Material
		cert, key = outputOf(material, material.Chain.PEM()), outputOf(material, material.KeyPEM)
	}
	if material := n.client.Decision.Material; material.Complete && w.file.Trusted != nil && !anyUnknown(w.model.Server, w.model.ClusterName) {
		file := w.file
		file.UserName, file.Chain, file.Key = n.client.Wanted.Spec.Value.CommonName, material.Chain, material.Key
		text, err := file.Encode()
		if err != nil {
			return err
		}
		raw = types.StringValue(text)
	}
	n.entry = types.ObjectValueMust(workerCredentialsType().AttrTypes, map[string]attr.Value{"cert_pem": cert, "private_key_pem": key, "kubeconfig_raw": raw})
	return nil
}
