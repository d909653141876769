package clusterapi

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/cluster"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/config"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func TestClusterAPI(t *testing.T) {
	module, admin := acctest.LiveAPI(t)
	api := fixture.Must(client.New(fixture.Must(clientcmd.BuildConfigFromFlags("", string(admin))), client.Options{}))
	t.Run("finds and moves every Secret", func(t *testing.T) { testFindsAndMovesEverySecret(t, admin, api) })
	t.Run("after a CA's renewal", func(t *testing.T) { testTheGuidesAdviceOnACAsRenewal(t, module, admin, api) })
}

func testFindsAndMovesEverySecret(t *testing.T, admin acctest.Kubeconfig, api client.Client) {
	const inventory = `clusterctl.cluster.x-k8s.io: ""`
	const anyFields = "x-kubernetes-preserve-unknown-fields: true"
	admin.Install(t, acctest.CRD{Group: "cluster.x-k8s.io", Version: "v1beta2", Kind: "Cluster", Labels: inventory, Schema: anyFields})
	admin.Install(t, acctest.CRD{Group: "clusterctl.cluster.x-k8s.io", Version: "v1alpha3", Kind: "Provider", Schema: anyFields})

	var want []string
	for i, engine := range acctest.Engines() {
		// The second name ends in a purpose, so that splitting at the wrong hyphen would show.
		name := []string{"prod-eu-1", "prod-eu-1-etcd"}[i]
		c := acctest.New(t, engine, "kubernetes")
		acctest.Variables(c, map[string]string{"kubeconfig": string(admin), "cluster_name": name})
		c.Example("cluster-api", nil)
		c.Apply()
		key := client.ObjectKey{Namespace: "default", Name: name}

		external := &bootstrapv1.ClusterConfiguration{Etcd: bootstrapv1.Etcd{External: bootstrapv1.ExternalEtcd{
			Endpoints: []string{"https://etcd.example.com:2379"}, CAFile: "/ca.crt", CertFile: "/client.crt", KeyFile: "/client.key",
		}}}
		needed := secret.NewCertificatesForInitialControlPlane(external)
		fixture.OK(t, needed.Lookup(t.Context(), api, key))
		fixture.Equal(t, "Secrets that Cluster API looks for", len(needed), 5)
		for _, found := range needed {
			if found.KeyPair == nil {
				t.Fatalf("Cluster API does not find %s", found.Purpose)
			}
			if found.Purpose != secret.EtcdCA {
				fixture.Must(certs.DecodePrivateKeyPEM(found.KeyPair.Key))
			}
			if found.Secret.Type == clusterv1.ClusterSecretType {
				t.Errorf("%s has the type %s, for which it would be adopted and deleted", found.Secret.Name, found.Secret.Type)
			}
			fixture.Equal(t, "label", found.Secret.Labels[clusterv1.ClusterNameLabel], name)
			want = append(want, found.Secret.Name)
		}
		ca := needed.GetByPurpose(secret.ClusterCA).KeyPair
		fixture.Equal(t, "the CA", string(ca.Cert), c.Attribute(`k8spki_ca.this["cluster"]`, "cert_pem"))
		fixture.Must(kubeconfig.New(name, "https://api.example.com", fixture.Must(certs.DecodeCertPEM(ca.Cert)), fixture.Must(certs.DecodePrivateKeyPEM(ca.Key))))

		admin.Must(t, fmt.Sprintf(`{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": %q}, "spec": {}, "status": {
			"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": true},
			"conditions": [{"type": "ControlPlaneInitialized", "status": "True"}]}}`, name), "create", "--filename=-")
	}

	// As a control, a Secret with only the cluster's label must be left behind.
	stray := &corev1.Secret{}
	stray.Namespace, stray.Name, stray.Labels = "default", "prod-eu-1-stray-etcd-client", map[string]string{clusterv1.ClusterNameLabel: "prod-eu-1"}
	fixture.OK(t, api.Create(t.Context(), stray))

	settings := fixture.Must(config.New(t.Context(), "", config.InjectReader(config.NewMemoryReader())))
	directory := t.TempDir()
	fixture.OK(t, cluster.New(cluster.Kubeconfig{Path: string(admin)}, settings).ObjectMover().ToDirectory(t.Context(), "default", directory))
	var moved []string
	for _, file := range fixture.Must(os.ReadDir(directory)) {
		if name, isSecret := strings.CutPrefix(file.Name(), "Secret_default_"); isSecret {
			moved = append(moved, strings.TrimSuffix(name, ".yaml"))
		}
	}
	slices.Sort(want)
	slices.Sort(moved)
	fixture.Equal(t, "Secrets that `clusterctl move` takes", moved, want)
}
