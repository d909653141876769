package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// throughBastion is an override file that leads an example's rollout to the site.
func (s *site) throughBastion() string {
	return fmt.Sprintf(`resource "k8spki_rollout" "this" {
		ssh = { private_key_pem = %q, accept_new_host_keys = true, bastion = { host = %q } }
	}`, s.user.PEM(), s.bastion.Address)
}

func TestTheExampleWithKeysOnNodesOutlivesItsState(t *testing.T) {
	t.Parallel()
	o, vault := newOperator(t), storetest.NewVault(t)
	s := emptySite(t, o.Case, map[string]string{"10.0.0.11": "cp-1", "10.0.0.21": "worker-1"})
	for _, ca := range []string{"cluster", "etcd", "front-proxy"} {
		vault.NewKey("prod-"+ca, pki.ECDSAP256)
	}
	o.Clock.Set(time.Now())
	o.Example("keys-on-nodes", map[string]string{
		"vault.tf": vault.ProviderBlock(), "route_override.tf": s.throughBastion(),
		"test_override.tf": block(arguments{"control_planes": `{ cp-1 = { addresses = ["10.0.0.11"] } }`}),
	})
	o.Must("apply", "-auto-approve")
	fixture.Omits(t, o.Read(acctest.StateFile), "PRIVATE KEY", "client-key-data")
	before := s.Nodes["cp-1"].Files(pkiDir)

	o.losesTheState()
	o.Clock.Set(time.Now())
	o.File("z_override.tf", block(arguments{"init_node": "null"}))
	fixture.Omits(t, o.follows("With keys on nodes and the CA keys in a store", 0), newRoots)
	fixture.OK(t, s.Works())
	for _, name := range []string{"apiserver.key", "sa.key"} {
		fixture.SameSecret(t, name, s.Nodes["cp-1"].Read(pkiDir+name), before[pkiDir+name])
	}
	fixture.Equal(t, "the CA to hand out", o.Read("ca.crt"), s.Nodes["worker-1"].Read(pkiDir+"ca.crt"))
	fixture.Omits(t, o.Settled(), "Warning:")
}

// The provider is its real binary, since only then does its log reach Terraform's.
func TestTheHardeningExampleKeepsItsKeyOnTheNodes(t *testing.T) {
	t.Parallel()
	c := acctest.Installed(t, tfrun.Terraform, buildToday(t))
	s := emptySite(t, c, map[string]string{"10.0.0.11": "cp-1", "10.0.0.21": "worker-1"})
	c.Example("hardening", map[string]string{
		"route_override.tf": fmt.Sprintf(`resource "k8spki_rollout" "this" { addresses = { cp-1 = %q, worker-1 = %q } }`, s.addressOf("cp-1"), s.addressOf("worker-1")),
	})
	secret := make([]byte, 32)
	_, _ = rand.Read(secret)
	key, short := base64.StdEncoding.EncodeToString(secret), base64.StdEncoding.EncodeToString(secret[:24])
	c.Env = append(c.Env, "SSH_AUTH_SOCK="+sshtest.Agent(t, s.user), "TF_LOG=TRACE", "TF_LOG_PATH="+c.Dir+"/trace.log", "TF_VAR_encryption_key="+short)
	shown := c.Refuses("secrets_encryption", "it holds 24 bytes")
	fixture.Equal(t, "deliveries of the refused plan", s.Deliveries(), nil)

	c.Env = append(c.Env, "TF_VAR_encryption_key="+key)
	shown += c.Must("plan", "-out=saved.plan") + c.Must("apply", "saved.plan")
	fixture.OK(t, s.Works())
	cp := s.Nodes["cp-1"]
	fixture.Says(t, cp.Read(pkiDir+"k8spki-encryption.yaml"), key)
	fixture.Says(t, cp.Read(pkiDir+"k8spki-authorization.yaml"), "mallory")
	fixture.Says(t, cp.Read("/etc/kubernetes/manifests/kube-apiserver.yaml"), "--encryption-provider-config=", "--authorization-config=", "--kubelet-certificate-authority=")
	fixture.Says(t, c.Read("trace.log"), "tf_resource_type=k8spki_rollout")

	// The short key is the start of the whole one, so one trace finds both. The other traces are the key inside a file's
	// base64, at each alignment.
	traces := []string{short, fmt.Sprintf("%x", secret)}
	for skipped := range 3 {
		traces = append(traces, base64.StdEncoding.EncodeToString([]byte(key[skipped:skipped+30])))
	}
	places := map[string]string{"the state": c.Read(acctest.StateFile), "the saved plan": unzip(t, filepath.Join(c.Dir, "saved.plan")), "the trace log": c.Read("trace.log"), "the output": shown}
	for _, place := range slices.Sorted(maps.Keys(places)) {
		t.Run(place, func(t *testing.T) { fixture.Omits(t, places[place], traces...) })
	}

	cert := fixture.Must(kubeconfig.Parse(acctest.Output[string](c, "colleague"))).Chain[0]
	fixture.Equal(t, "user and days", fmt.Sprint(cert.Subject.CommonName, " ", int(time.Until(cert.NotAfter).Round(day)/day)), "colleague 7")
}
