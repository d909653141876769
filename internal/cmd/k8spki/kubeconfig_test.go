//go:build linux

package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// caIn makes a CA with the newest version of a key in Vault.
func caIn(t *testing.T, vault *storetest.Vault, uri string) pki.Issuer {
	t.Helper()
	key := fixture.Must(keystore.New(vault.Settings()).Open(t.Context(), fixture.Must(keystore.ParseURI(uri)), nil))
	cert := fixture.Must(pki.SelfSign(pki.Order{Spec: pki.CASpec("kubernetes", nil), Key: key.Signer, Now: time.Now().Add(-renewal.Day), Life: renewal.Year}))
	return pki.Issuer{Certs: pki.Certificates{cert}, Authority: key.Authority}
}

func TestAKubeconfigWithoutASecret(t *testing.T) {
	vault, cluster := storetest.NewVault(t), kubetest.Start(t, controlplane.Etcd, controlplane.APIServer)
	cluster.Create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{metadata: {name: admins},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: "kubeadm:cluster-admins"}]}`)
	uri, nextURI, caFile, caches := vault.NewKey("cluster", pki.ECDSAP256), vault.NewKey("cluster-next", pki.ECDSAP256), t.TempDir()+"/ca.crt", t.TempDir()
	fixture.OK(t, os.Symlink(fixture.Must(os.Executable()), binDir(t)+"/k8spki"))
	t.Setenv("XDG_CACHE_HOME", caches)
	for _, variable := range vault.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
		t.Setenv("TEST_"+name, value)
	}

	// phase has the API server serve under the first CA and trust them all, as a rollout and its outputs would.
	server, key := fixture.Must(input.ParseEndpoint(cluster.Node.Server())), fixture.Must(pki.ParseKey(string(fixture.Must(os.ReadFile(cluster.Node.Path(pkiDir+"apiserver.key"))))))
	var trust pki.Certificates
	phase := func(cas ...pki.Issuer) {
		trust = nil
		for _, ca := range cas {
			trust = append(trust, ca.Certs...)
		}
		spec := pki.Spec{CommonName: "kube-apiserver", Usage: pki.Server, Names: input.Names{}.With(server.Host)}
		served := pki.Certificates{fixture.Must(cas[0].Issue(pki.Order{Spec: spec, Key: key, Now: time.Now(), Life: renewal.Day}))}
		for path, content := range map[string]string{caFile: trust.PEM(), cluster.Node.Path(pkiDir + "ca.crt"): trust.PEM(), cluster.Node.Path(pkiDir + "apiserver.crt"): served.PEM()} {
			fixture.OK(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	first := caIn(t, vault, uri)
	phase(first)
	flags := []string{"--ca-cert", caFile, "--key-uri", uri, "--key-uri", nextURI, "--user", "alice"}
	printed := exits(t, statusSound, append([]string{"kubeconfig", "--server", cluster.Node.Server()}, flags...)...)
	fixture.Equal(t, "the warnings", printed.stderr, "")
	fixture.Says(t, printed.stdout, "command: k8spki")
	fixture.Omits(t, printed.stdout, vault.Secret(), "-data", "token")
	file := acctest.SaveKubeconfig(t, printed.stdout)
	getsIn := func() {
		t.Helper()
		// The API server takes a moment to load its files.
		cluster.Await(func() error { _, err := file.Try(t, "", "get", "--raw=/api/v1/namespaces/default/secrets"); return err })
	}
	getsIn()

	t.Log("the certificate is cached for its owner")
	requests := vault.Requests()
	fixture.Equal(t, "the user", fixture.Must(file.WhoAmI(t)), "alice")
	fixture.Equal(t, "the requests to Vault", vault.Requests(), requests)
	cached := fixture.Must(filepath.Glob(caches + "/k8spki/*"))
	fixture.Equal(t, "the modes of the cache", []fs.FileMode{fixture.Must(os.Stat(caches + "/k8spki")).Mode().Perm(), fixture.Must(os.Stat(cached[0])).Mode()}, []fs.FileMode{0o700, 0o600})
	credential := func(at time.Time) pki.Pair {
		t.Helper()
		var answer authentication.ExecCredential
		got := runAt(t, func() time.Time { return at }, append([]string{"credential"}, flags...)...)
		fixture.Equal(t, "the errors", got.stderr, "")
		fixture.OK(t, json.Unmarshal([]byte(got.stdout), &answer))
		return pki.Pair{Certs: fixture.Must(pki.ParseCertificates(answer.Status.ClientCertificateData)), Key: fixture.Must(pki.ParseKey(answer.Status.ClientKeyData))}
	}
	for name, spoil := range map[string]func() error{
		"others can read": func() error { return os.Chmod(cached[0], 0o644) }, "is damaged": func() error { return os.Truncate(cached[0], 100) },
	} {
		before := credential(time.Now())
		fixture.OK(t, spoil())
		fixture.Differs(t, "the key, after a cache that "+name, credential(time.Now()).Key.PEM(), before.Key.PEM())
	}
	fixture.Equal(t, "the life", pki.SpanOf(credential(time.Now()).Certs[0]).Life(), time.Hour)

	t.Log("the same file works through a rotation to a new version of the key, and one to another key")
	vault.Rotate("cluster")
	second, third := caIn(t, vault, uri), caIn(t, vault, nextURI)
	for _, cas := range [][]pki.Issuer{{first, second}, {second, first}, {second}, {third}} {
		phase(cas...)
		getsIn()
		fixture.SignedBy(t, credential(time.Now()).Certs[0], cas[0].Certs[0])
	}

	t.Log("without the token it works until the hour is over")
	hourOld := credential(time.Now().Add(-time.Hour - time.Second))
	stale := fixture.Must(filepath.Glob(caches + "/k8spki/*"))
	saved := map[string][]byte{}
	for _, path := range stale {
		saved[path] = fixture.Must(os.ReadFile(path))
	}
	getsIn()
	vault.Write("auth/token/revoke", map[string]any{"token": vault.Token})
	getsIn()
	for path, content := range saved {
		fixture.OK(t, os.WriteFile(path, content, 0o600))
	}
	_, err := file.WhoAmI(t)
	fixture.Refused(t, err, "k8spki: ", "getting credentials")
	fixture.Omits(t, err.Error(), vault.Secret())
	kept := kubeconfig.Config{ClusterName: "c", UserName: "u", Server: server, Trusted: trust, Chain: hourOld.Certs, Key: hourOld.Key}
	_, err = acctest.SaveKubeconfig(t, fixture.Must(kept.Encode())).WhoAmI(t)
	fixture.Refused(t, err, "You must be logged in")
	fixture.Says(t, exits(t, statusSound, append([]string{"kubeconfig", "--server", cluster.Node.Server()}, flags...)...).stderr, "kubectl will not get in until this is mended")
}
