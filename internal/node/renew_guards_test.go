package node_test

import (
	"crypto/x509"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// pool is the bundle of a pool that trusts these CAs.
func pool(t *testing.T, cas ...pki.Pair) *bundle.Bundle {
	t.Helper()
	config := fixture.Cluster{profile.ClusterCA: cas[0]}.Config(profile.BootstrapKubelet)
	for _, ca := range cas[1:] {
		config.Trusted = slices.Concat(config.Trusted, ca.Certs)
	}
	return build(t, bundle.Request{Role: "worker", Parts: bundle.Parts{
		CACerts:     map[string]string{"cluster": config.Trusted.PEM()},
		Kubeconfigs: []bundle.Kubeconfig{{Profile: profile.BootstrapKubelet, Raw: fixture.Must(config.Encode())}},
	}})
}

func caAged(age time.Duration) pki.Pair { return fixture.ThirdPartyCA(valid(-age, renewal.Year)) }

// A node that has only booted takes exactly the steps that a plan does.
func TestTheScriptTakesTheStepsOfARotationAndNoOthers(t *testing.T) {
	t.Parallel()
	cas := []pki.Pair{caAged(3 * time.Hour), caAged(2 * time.Hour), caAged(time.Hour)}
	steps, bundles := []renewal.Step{fixture.Must(renewal.NewStep(0, "finish"))}, []*bundle.Bundle{pool(t, cas[0])}
	for g := 1; g < len(cas); g++ {
		for _, phase := range []string{"trust", "sign", "finish"} {
			steps = append(steps, fixture.Must(renewal.NewStep(int64(g), phase)))
		}
		bundles = append(bundles, pool(t, cas[g-1], cas[g]), pool(t, cas[g], cas[g-1]), pool(t, cas[g]))
	}
	for from := range steps {
		n := newMachine(t, bundles[from])
		for to := range steps {
			want := 3
			if from == to {
				want = 0
			} else if steps[to].CheckAfter(steps[from]) != nil {
				want = 2
			}
			fixture.Equal(t, fmt.Sprint("from ", steps[from], " to ", steps[to]), n.run(node.RenewScript(bundles[to]), "K8SPKI_CHECK=1").code, want)
		}
	}
}

func TestARetiredCAIsRememberedWhateverItsAge(t *testing.T) {
	t.Parallel()
	first, older := caAged(time.Hour), caAged(2*time.Hour)
	n := newMachine(t, pool(t, first))
	n.refuses(pool(t, first, older), "older key", "K8SPKI_FORCE=older")
	n.renew(pool(t, first, older), "K8SPKI_FORCE=older")
	n.renew(pool(t, older, first))
	n.renew(pool(t, older))
	n.refuses(pool(t, older, first), "older key")
}

func TestAnotherNodesBundleIsRefused(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	ca := cluster[profile.ClusterCA]
	renamed := func(role layout.Role, path, name string) *machine {
		n := newMachine(t, build(t, cluster.Node(role)))
		n.put(configDir+"kubelet.conf", "")
		n.alter(path, ca, func(cert *x509.Certificate) { cert.RawSubject, cert.Subject.CommonName = nil, name })
		return n
	}
	of := func(role layout.Role) *machine { return newMachine(t, build(t, cluster.Node(role))) }
	otherKey := cluster.Node(layout.ControlPlane)
	otherKey.ServiceAccountKey = fixture.Key().PEM()
	onNode := bundle.Request{Parts: cluster.CAsOnly(), ExtraFiles: map[string]string{configDir + "kubeadm.yaml": "kind: A\n---\n\"nodeRegistration\":\n  \"name\": \"cp-2\"\n"}}
	for phrase, test := range map[string]struct {
		node   *machine
		bundle *bundle.Bundle
	}{
		"ca.crt has no key in common":         {of(layout.Worker), build(t, fixture.NewCluster().Node(layout.Worker))},
		"sa.pub has no key in common":         {of(layout.ControlPlane), build(t, otherKey)},
		"this node's is control-plane":        {of(layout.ControlPlane), build(t, cluster.Node(layout.Worker))},
		"this node's is worker":               {of(layout.Worker), build(t, cluster.Node(layout.EtcdNode))},
		"for a pool":                          {of(layout.Worker), pool(t, ca)},
		"for node-1, and /etc/kubernetes/pki": {renamed(layout.Worker, pkiDir+"kubelet.crt", "system:node:node-10"), build(t, cluster.Node(layout.Worker))},
		"peer.crt is another node's":          {renamed(layout.EtcdNode, pkiDir+"etcd/peer.crt", "node-2"), build(t, cluster.Node(layout.EtcdNode))},
		"for cp-2":                            {of(layout.ControlPlane), build(t, onNode)},
	} {
		test.node.refuses(test.bundle, phrase)
		test.node.ends(2, node.RenewScript(test.bundle), "K8SPKI_FORCE=older")
		fixture.Equal(t, phrase+", by force", test.node.run(node.RenewScript(test.bundle), "K8SPKI_FORCE=1", "K8SPKI_CHECK=1").stderr, "")
	}
}

func TestAnEmptyNodeTakesAnyBundleAndRestartsNothing(t *testing.T) {
	t.Parallel()
	b := build(t, fixture.NewCluster().Node(layout.ControlPlane))
	n := newMachine(t, nil)
	n.env = nil
	n.standIn("systemctl", `[ "$*" = "is-enabled --quiet kubelet" ] || { [ "$1" != restart ] || echo "$@" >>"$LOG"; exit 1; }`)
	fixture.Equal(t, "restarted", n.renew(b), "")
	n.holds("the files", filesOf(b))
}

func TestCertificatesOutsideTheirTimeAreRefused(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	ca, request := cluster[profile.ClusterCA], cluster.Node(layout.Worker)
	leaf := fixture.Must(pki.ParseCertificates(request.Certificates[0].CertPEM))[0]
	n := newMachine(t, build(t, request))
	with := func(change func(*x509.Certificate)) *bundle.Bundle {
		request.Certificates[0].CertPEM = reissued(leaf, ca, change).PEM()
		return build(t, request)
	}
	n.refuses(with(valid(-time.Hour, -time.Minute)), "has expired")
	n.refuses(with(valid(renewal.Day, renewal.Year)), "not valid yet", "clock")
	older := with(valid(-time.Hour, renewal.Year))
	n.refuses(older, "issued later")

	n.alter(pkiDir+"kubelet.crt", ca, byKubeadm)
	n.renew(older)
	n.alter(pkiDir+"ca.crt", ca, byKubeadm)
	n.refuses(older, "ca.crt on this node was issued later")
}

func TestTheScriptReadsTimesAsGoDoes(t *testing.T) {
	t.Parallel()
	ca := fixture.CA("ca")
	var files, want string
	n := newMachine(t, nil)
	instant := rapid.Int64Range(time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).Unix())
	for seed := range 25 {
		start, end := time.Unix(instant.Example(seed), 0).UTC(), time.Unix(instant.Example(seed+100), 0).UTC()
		text := reissued(ca.Certs[0], ca, func(cert *x509.Certificate) { cert.NotBefore, cert.NotAfter = start, end }).PEM()
		respell := fixture.Respellings()[[]string{"CRLF", "indented", "text around", "no last newline", "byte-order mark"}[seed%5]]
		n.put(fmt.Sprint("/", seed), fixture.Key().PEM()+respell(text))
		files, want = fmt.Sprint(files, " ", seed), want+start.Format("20060102150405\n")+end.Format("20060102150405\n")
	}
	got := consumer.Run(t, ". shell/base.sh; . shell/manual/certificates.sh; for f in "+files+`; do c=$(certificate_in "$1/$f"); time_of 1 "$c"; time_of 2 "$c"; done`, "sh", "-es", n.root)
	fixture.Equal(t, "times", got, want)
}

func TestAKeyLeftByKubeadmNeverMeetsAnotherCA(t *testing.T) {
	t.Parallel()
	for _, key := range []pki.Key{fixture.Key(), fixture.RSAKey()} {
		for _, text := range []string{key.PEM(), fixture.PKCS8(key)} {
			theirs, next := fixture.CAWithKey("kubernetes", key), fixture.CA("kubernetes")
			n := newMachine(t, pool(t, theirs, next))
			n.put(pkiDir+"ca.key", text)
			n.refuses(pool(t, next, theirs), "ca.key is on this node")
			n.put(pkiDir+"ca.crt", next.Certs.PEM()+theirs.Certs.PEM())
			n.ends(3, node.RenewScript(pool(t, theirs, next)), "K8SPKI_CHECK=1")
		}
	}
}

func TestKubeadmsOwnCredentialsFollowARotation(t *testing.T) {
	t.Parallel()
	old, next := fixture.NewCluster(), fixture.NewCluster()
	next[profile.EtcdCA], next[profile.FrontProxyCA] = old[profile.EtcdCA], old[profile.FrontProxyCA]
	request := bundle.Request{Parts: next.CAsOnly()}
	finish := build(t, request)
	request.CACerts["cluster"] += old[profile.ClusterCA].Certs.PEM()
	sign := build(t, request)
	n := newMachine(t, sign)
	proxy := kubeletsOwn(fixture.CA("proxy").Certs.PEM(), "https://proxy")
	n.put(configDir+"admin.conf", proxy)
	n.put(configDir+"scheduler.conf", old.Kubeconfig("scheduler").Raw)
	fixture.Equal(t, "restarted", n.renew(sign), "kube-scheduler")
	fixture.Equal(t, "a kubeconfig for some proxy", n.read(configDir+"admin.conf"), proxy)
	n.refuses(finish, "scheduler.conf is kubeadm's", "kubeadm certs renew all")

	renewed := next.Config("scheduler")
	n.put(configDir+"scheduler.conf", fixture.Must(renewed.Encode()))
	n.renew(sign)
	renewed.Trusted = fixture.Must(pki.ParseCertificates(request.CACerts["cluster"]))
	fixture.SameSecret(t, "scheduler.conf", n.read(configDir+"scheduler.conf"), fixture.Must(renewed.Encode()))
	n.renew(finish)
}

func TestAMisspeltVariableIsRefused(t *testing.T) {
	t.Parallel()
	b := build(t, fixture.NewCluster().Node(layout.Worker))
	n := newMachine(t, nil)
	for name, value := range map[string]string{"K8SPKI_CHECK": "true", "K8SPKI_FORCE": "yes", "K8SPKI_TIMEOUT": "3m", "K8SPKI_ALSO_RESTART": "apiserver"} {
		fixture.Says(t, n.ends(2, node.RenewScript(b), name+"="+value).stderr, name, value)
	}
	n.holds("no files", consumer.Files{})
}

// One line of base64 in 64 begins with a plus sign.
func TestAnotherBlockBeforeACertificateIsPassedOver(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	old := build(t, cluster.Node(layout.Worker))
	n := newMachine(t, old)
	n.put(pkiDir+"kubelet.crt", "-----BEGIN OTHER-----\n+AAA\n-----END OTHER-----\n"+content(old, "kubelet.crt"))
	n.renew(build(t, cluster.Node(layout.Worker)))
}
