package bundle_test

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func TestOlderServiceAccountKeysOnlyVerify(t *testing.T) {
	request, older := fixture.NewCluster().Node(layout.ControlPlane), fixture.Key()
	request.ServiceAccountKey += older.PEM()
	b := build(t, request)
	fixture.SameSecret(t, "sa.key", content(b, "pki/sa.key"), fixture.RSAKey().PEM())
	fixture.Equal(t, "sa.pub", content(b, "pki/sa.pub"), fixture.Must(pki.EncodePublicKeys(fixture.RSAKey().Public(), older.Public())))
}

func TestOnlyKubeadmRefusesAVersion1Root(t *testing.T) {
	cluster, key := fixture.NewCluster(), fixture.Key()
	cluster[profile.ClusterCA] = pki.Pair{Certs: fixture.Version1(key), Key: key}
	build(t, cluster.Node(layout.Worker))
	_, err := bundle.Build(cluster.Node(layout.ControlPlane))
	fixture.Refused(t, err, "ca.crt", "lacks the basicConstraints extension")
}
