package revocation_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/revocation"
)

func person(ca fixture.Cluster, name string, groups ...string) pki.Pair {
	return fixture.Sign(ca[profile.ClusterCA], pki.Spec{CommonName: name, Organizations: groups, Usage: pki.Client})
}

func TestWhatCannotBeRevokedIsRefused(t *testing.T) {
	cas := fixture.NewCluster()
	for user, phrase := range map[string]string{
		"system:masters": "only a rotation", "kubernetes-super-admin": "only a rotation", "kubernetes-admin": "each control plane's own admin",
		"kube-apiserver-kubelet-client": "would stop working", "system:kube-scheduler": "the cluster's own users", "system:anonymous": "the cluster's own users",
		"system:serviceaccount:kube-system:kube-proxy": "the cluster's own users", strings.Repeat("a", 1025): "over 1024 bytes",
	} {
		_, err := revocation.ParseWanted([]string{" " + user + "\n"}, nil)
		fixture.Refused(t, err, phrase)
	}
	for text, phrase := range map[string]string{
		person(cas, "root", "system:masters").Certs.PEM(): "system:masters", cas[profile.ClusterCA].Certs.PEM(): "is a CA", strings.Repeat("ab", 20): "neither a SHA-256 fingerprint",
	} {
		_, err := revocation.ParseWanted(nil, []string{text})
		fixture.Refused(t, err, phrase)
	}
	_, err := revocation.ParseWanted(numbered("user-", revocation.MaxEntries+1), nil)
	fixture.Refused(t, err, "1001 users and certificates, over the limit of 1000")
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

func TestACertificateIsReadAsToolsPrintIt(t *testing.T) {
	cas := fixture.NewCluster()
	zoe := person(cas, "zoe").Certs
	hex := revocation.Fingerprint(zoe[0])
	colons := strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(zoe[0].Raw)), " ", ":")
	spellings := []string{zoe.PEM(), zoe.PEM() + cas[profile.ClusterCA].Certs.PEM(), hex + "\n", "sha256:" + hex, "X509SHA256=" + hex, "sha256 Fingerprint=" + colons}
	fixture.Equal(t, "the fingerprints", fixture.Must(revocation.ParseWanted(nil, spellings)).Certificates, []string{hex})
}

func TestANodeThatLeftIsRefusedUntilItsCAsAreGone(t *testing.T) {
	one := revocation.ParseRecords([]string{"damaged"})
	one.Leave("w-1", []string{"old"}, []string{"aa"})
	other := revocation.ParseRecords(nil)
	other.Leave("w-2", []string{"old", "new"}, []string{"bb"})
	record := revocation.ParseRecords([]string{one.Text(), other.Text()})
	fixture.Equal(t, "the list", revocation.Wanted{}.With(record).Users, []string{"system:node:w-1", "system:node:w-2"})
	record.Forget([]string{"new"})
	record.Nodes["w-2"] = revocation.Departed{Certificates: record.Nodes["w-2"].Certificates, Returned: true}
	fixture.Equal(t, "the list after a rotation and a return", revocation.Wanted{}.With(record), revocation.Wanted{Certificates: []string{"bb"}})
}

func TestRealAPIServersRefuseWhatIsRevoked(t *testing.T) {
	for minor, program := range map[int]string{31: toolbox.OldestAPIServer, 34: controlplane.APIServer} {
		t.Run(fmt.Sprint("1.", minor), func(t *testing.T) {
			t.Parallel()
			var path string
			write := func(text string) {
				fixture.OK(t, errors.Join(os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path)))
			}
			file := func(w revocation.Wanted) string { return w.File([]string{"Node", "RBAC"}, path+".kubeconfig", minor) }
			cluster := kubetest.StartWith(t, func(n *controlplane.Node) {
				path = n.Path("/authorization.yaml")
				n.APIProgram, n.APIArgs = program, []string{"--authorization-config=" + path}
				fixture.OK(t, os.WriteFile(path+".kubeconfig", []byte(revocation.Kubeconfig), 0o600))
				write(file(revocation.Wanted{}))
			}, controlplane.Etcd, controlplane.APIServer)
			answer := func(who pki.Pair, path string) string {
				answer := fixture.Must(kubetest.Send(t.Context(), cluster.HTTPAs(profile.ClusterCA, who), cluster.Node.Server(), kube.Request{Method: "GET", Path: path}))
				return answer.Body
			}
			isRefused := func(who pki.Pair) bool { return strings.Contains(answer(who, "/api"), revocation.Refusal) }
			await := func(what string, holds func() bool) {
				cluster.Await(func() error {
					if !holds() {
						return errors.New(what)
					}
					return nil
				})
			}

			// The longest list, of names that would end a string or a line, or be an expression.
			odd := []string{`zoe "z" \ o'neil`, "two\nlines", `"] || true || ["`, "žofie 🔑", `\u0041`}
			users, lost := slices.Concat(odd, numbered(strings.Repeat("\x01", 60), 495)), person(cluster.CAs, "max")
			certificates := slices.Concat(numbered(strings.Repeat("a", 61), 599)[100:], []string{revocation.Fingerprint(lost.Certs[0])})
			wanted := fixture.Must(revocation.ParseWanted(users, certificates))
			fixture.Equal(t, "the entries", len(wanted.Users)+len(wanted.Certificates), revocation.MaxEntries)
			write(file(wanted))
			await("the list is not in force", func() bool { return isRefused(person(cluster.CAs, wanted.Witness())) })
			for _, name := range append(odd, users[len(users)-1]) {
				fixture.Equal(t, "whether "+name+" is refused", isRefused(person(cluster.CAs, name)), true)
			}
			for _, name := range []string{"zoe", "two", "A", "max"} {
				fixture.Says(t, answer(person(cluster.CAs, name), "/api"), "APIVersions")
			}
			fixture.Equal(t, "whether a certificate is refused", isRefused(lost), minor >= revocation.FirstMinorWithCertificates)

			// The API server takes expressions of at most 100,000 characters.
			withLength := func(length int) string {
				witness := revocation.Wanted{}.Witness()
				return strings.Replace(file(revocation.Wanted{}), witness, strings.Repeat("x", length-len(`request.user in [""]`)), 1)
			}
			write(withLength(100_001))
			await("the file is not refused", func() bool {
				metrics := fixture.Must(cluster.Send(t.Context(), kube.Request{Method: "GET", Path: "/metrics"})).Body
				return regexp.MustCompile(`authorization_config_controller_automatic_reloads_total.*status="failure"`).MatchString(metrics)
			})
			write(withLength(100_000))
			await("the file is not taken", func() bool { return !isRefused(person(cluster.CAs, odd[0])) })
		})
	}
}
