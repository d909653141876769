package rollout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

const (
	kubeadmIssuer = "https://kubernetes.default.svc.cluster.local"
	newIssuer     = "https://oidc.example.com"
)

func (w *world) issuersOn(name string) []string {
	return w.Nodes[name].Flags("kube-apiserver", "service-account-issuer")
}

func (w *world) setIssuers(signer string, others ...string) {
	w.variables["service_account_issuer"], w.variables["other_service_account_issuers"] = input.Value{}, input.TextsValue(others...)
	if signer != "" {
		w.variables["service_account_issuer"] = input.TextValue(signer)
	}
}

func TestEveryAPIServerAcceptsAnIssuerBeforeOneSignsAsIt(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 0)
	w.Intercept = func(*fakecluster.Node, fakecluster.Script) (*rollout.Result, error) {
		for one := range w.Nodes {
			for other := range w.Nodes {
				if signs, accepts := w.issuersOn(one), w.issuersOn(other); signs != nil && accepts != nil && !slices.Contains(accepts, signs[0]) {
					t.Errorf("%s signs as %s, and %s has only %s", one, signs[0], other, accepts)
				}
			}
		}
		return nil, nil
	}
	w.setIssuers(newIssuer)
	fixture.Says(t, w.preview().Summary, "other issuers")
	w.Nodes["cp-3"].Down = true
	w.fails("cp-3")
	fixture.Equal(t, "restarts while a server is out of reach", w.restarts(), nil)

	w.Nodes["cp-3"].Down = false
	w.apply()
	for name := range w.Nodes {
		fixture.Equal(t, "the issuers on "+name, w.issuersOn(name), []string{newIssuer, kubeadmIssuer})
	}
	fixture.Says(t, w.kubeadmConfig(), "name: service-account-issuer value: "+newIssuer, "name: service-account_issuer value: "+kubeadmIssuer)
	fixture.Equal(t, "restarts", len(w.restarts()), 6)
	w.renewals["apiserver"]++
	w.apply()
	fixture.Equal(t, "restarts of a later renewal", w.restarts(), nil)

	// Going back is two changes, as the module's guard has it.
	w.setIssuers("", newIssuer)
	w.apply()
	w.setIssuers("")
	w.apply()
	fixture.Equal(t, "the flags without an issuer", w.issuersOn("cp-2"), []string{kubeadmIssuer})
	fixture.Omits(t, w.kubeadmConfig(), "issuer")
}

func TestARolloutKeepsAnIssuerThatWasSetByOtherMeans(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 0, "apiServer: {extraArgs: [{name: service-account-issuer, value: 'https://theirs'}]}")
	w.setIssuers(newIssuer)
	w.isRefused(`issues tokens as "https://theirs"`, "other_service_account_issuers")
	w.setIssuers(newIssuer, "https://theirs")
	w.apply()
	fixture.Says(t, strings.Join(w.issuersOn("cp-1"), " "), newIssuer+" ", "https://theirs")
}

func TestAManifestThatTheAPIServerRejectsGoesBack(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	before := w.files()
	w.setIssuers(newIssuer)
	w.BadFlags = []string{"--service-account-jwks-uri"}
	w.fails("node cp-1", "unknown flag: --service-account-jwks-uri", "putting the old files back")
	fixture.SameSecrets(t, "the files", w.files(), before)
	fixture.OK(t, w.Works())
	w.BadFlags = nil
	w.apply()
}
