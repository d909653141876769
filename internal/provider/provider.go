// Package provider translates between Terraform and the plain Go of the packages below it.
//
// New is the entry point. Each resource, data source, ephemeral resource and function has a
// file of its name. Resources that hold a credential share lifecycle.go, which asks package
// credential what to do; a data source and its ephemeral form share computation.go.
package provider

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

// Address is the provider's source address.
const Address = "registry.terraform.io/k8spki/k8spki"

const typePrefix = "k8spki_"

// Clock tells the time.
type Clock func() time.Time

// New returns the provider's server.
func New(version string, clock Clock) tfprotov6.ProviderServer {
	return providerserver.NewProtocol6(&k8spki{version: version, clock: clock})()
}

type k8spki struct {
	version string
	clock   Clock
	// stores is nil until Configure has run, and while a setting is unknown.
	stores   atomic.Pointer[keystore.Stores]
	firstTry pinHandover
	// refreshed begins anew with each Configure.
	refreshed refreshLog
}

var (
	_ provider.ProviderWithEphemeralResources = (*k8spki)(nil)
	_ provider.ProviderWithFunctions          = (*k8spki)(nil)
)

func (p *k8spki) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "k8spki", p.version
}

func (*k8spki) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = settingsSchema("Issues a Kubernetes cluster's CAs, certificates and kubeconfigs, " +
		"and renews and rotates them on the running nodes. It needs no settings: those below are for CA keys in a key store. " +
		"Only a `key_uri` and `k8spki_rollout` use the network.")
}

func (p *k8spki) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	p.firstTry.clear()
	var stores *keystore.Stores
	settings, known, diagnostics := readSettings(ctx, req.Config)
	if resp.Diagnostics.Append(diagnostics...); known && !diagnostics.HasError() {
		stores = keystore.New(settings)
	}
	p.stores.Store(stores)
	p.refreshed.clear()
}

func (p *k8spki) environment() environment {
	return environment{clock: p.clock, stores: &p.stores, refreshed: &p.refreshed}
}

func (p *k8spki) Resources(context.Context) []func() resource.Resource {
	return constructors(
		newCA(p.environment()), newLeafCert(p.environment()), newKubeconfig(p.environment()), newServiceAccountKey(p.environment()),
		newBootstrapToken(p.environment()), newCertRequest(p.environment()), newWorkerCerts(p.environment()),
		newRollout(p.environment(), &p.firstTry), newRotation(), newRoots(p.environment()), newLayout(),
	)
}

func (p *k8spki) DataSources(context.Context) []func() datasource.DataSource {
	return constructors(clusterBundle(p.environment()).dataSource(), clusterSecrets(p.environment()).dataSource(), hubRegistration(p.environment()).dataSource())
}

func (p *k8spki) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return constructors(
		clusterBundle(p.environment()).ephemeral(), clusterSecrets(p.environment()).ephemeral(), hubRegistration(p.environment()).ephemeral(),
		shortLivedKubeconfig(p.environment()).ephemeral(),
	)
}

// constructors hands the framework the same value every time, which is safe because
// what they share has its own lock.
func constructors[T any](values ...T) []func() T {
	list := make([]func() T, len(values))
	for i, value := range values {
		list[i] = func() T { return value }
	}
	return list
}
