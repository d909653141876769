package audit_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/foreign"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/tree"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

const (
	confDir     = layout.ConfigDir + "/"
	pkiDir      = layout.PKIDir + "/"
	apiManifest = layout.ManifestDir + "/kube-apiserver.yaml"
)

// site is a cluster in which a test plants faults.
type site struct {
	foreign.Cluster
	t                *testing.T
	cp1, cp2, worker *fakecluster.Node
	options          audit.Options
	// seen changes what was observed, where a directory cannot have it.
	seen func(*audit.Host)
}

func siteOf(t *testing.T, c foreign.Cluster) *site {
	return &site{Cluster: c, t: t, cp1: c.Nodes["cp-1"], cp2: c.Nodes["cp-2"], worker: c.Nodes["w-1"], seen: func(*audit.Host) {}}
}

func (s *site) run(look func(name string) audit.Host, names []string) audit.Report {
	var hosts []audit.Host
	for _, name := range names {
		host := look(name)
		fixture.OK(s.t, host.Err)
		host.Name, host.SeenAt = name, s.Now()
		s.seen(&host)
		hosts = append(hosts, host)
	}
	s.options.Now = s.Now()
	report := audit.Run(hosts, s.options)
	fixture.Omits(s.t, string(fixture.Must(json.Marshal(report))), "PRIVATE KEY", "%!")
	return report
}

// files audits the nodes' trees.
func (s *site) files() audit.Report {
	return s.run(func(name string) (host audit.Host) {
		root := fixture.Must(tree.Open(s.Nodes[name].Root))
		defer func() { _ = root.Close() }()
		host.State, host.Err = audit.Read(root)
		return host
	}, s.Names())
}

// running audits some nodes by their scripts.
func (s *site) running(names ...string) audit.Report {
	return s.run(func(name string) (host audit.Host) {
		host.State, host.Err = audit.Observe(s.t.Context(), s.Shell(name))
		return host
	}, names)
}

// brief is "CHECK HOST FILE" for each, with the file's usual directories left out.
func brief(findings []audit.Finding) (lines []string) {
	short := strings.NewReplacer(pkiDir, "", confDir, "", layout.KubeletPKIDir+"/", "")
	for _, f := range findings {
		lines = append(lines, strings.TrimSpace(f.Check+" "+f.Host+" "+short.Replace(f.Path)))
	}
	return slices.Compact(lines)
}

func told(findings []audit.Finding) (text string) {
	for _, f := range findings {
		text += f.Cause + "; " + f.Remedy + "\n"
	}
	return text
}

func pairOn(n *fakecluster.Node, stem string) pki.Pair {
	return pki.Pair{Certs: fixture.Must(pki.ParseCertificates(n.Read(pkiDir + stem + ".crt"))), Key: fixture.Must(pki.ParseKey(n.Read(pkiDir + stem + ".key")))}
}

type edit = func(*x509.Certificate)

// resign is a certificate for the same key, as the edits leave it. Under the zero Pair it signs itself.
func resign(pair, ca pki.Pair, edits ...edit) pki.Certificates {
	template := *pair.Certs[0]
	template.RawSubject, template.SerialNumber, template.AuthorityKeyId, template.PublicKey = nil, nil, nil, pair.Key.Public()
	template.SignatureAlgorithm = 0
	for _, edit := range edits {
		edit(&template)
	}
	if ca.Certs == nil {
		ca = pki.Pair{Certs: pki.Certificates{&template}, Key: pair.Key}
	}
	der := fixture.Must(x509.CreateCertificate(rand.Reader, &template, ca.Certs[0], pair.Key.Public(), ca.Key.Signer()))
	return pki.Certificates{fixture.Must(x509.ParseCertificate(der))}
}

// reissue edits the leaf at a stem, under the CA at another.
func reissue(n *fakecluster.Node, stem, ca string, edits ...edit) {
	n.Write(pkiDir+stem+".crt", resign(pairOn(n, stem), pairOn(n, ca), edits...).PEM())
}

func days(from, to int) edit {
	return func(c *x509.Certificate) {
		c.NotBefore, c.NotAfter = fixture.Now.Add(time.Duration(from)*renewal.Day), fixture.Now.Add(time.Duration(to)*renewal.Day)
	}
}

func without(name string) edit {
	return func(c *x509.Certificate) {
		c.DNSNames = slices.DeleteFunc(slices.Clone(c.DNSNames), func(other string) bool { return other == name })
	}
}

func with(names ...string) edit {
	return func(c *x509.Certificate) { c.DNSNames = slices.Concat(c.DNSNames, names) }
}

// reissueConf edits the certificate in one of cp-1's kubeconfigs.
func (s *site) reissueConf(file string, edits ...edit) {
	config := fixture.Must(kubeconfig.Parse(s.cp1.Read(confDir + file)))
	setField(s.cp1, file, "client-certificate-data", resign(pki.Pair{Certs: config.Chain, Key: config.Key}, pairOn(s.cp1, "ca"), edits...).PEM())
}

func setField(n *fakecluster.Node, file, field, content string) {
	n.Write(confDir+file, regexp.MustCompile(field+`: \S+`).ReplaceAllString(n.Read(confDir+file), field+": "+base64.StdEncoding.EncodeToString([]byte(content))))
}

// reissueKubelets edits the certificate that the worker's kubelet got for itself.
func (s *site) reissueKubelets(edits ...edit) {
	text := s.worker.Read(fakecluster.KubeletClientPair)
	own := pki.Pair{Certs: fixture.Must(pki.ParseCertificates(text[:strings.LastIndex(text, "-----BEGIN")])), Key: fixture.Must(pki.ParseKey(text))}
	s.worker.Write(fakecluster.KubeletClientPair, resign(own, pairOn(s.cp1, "ca"), edits...).PEM()+own.Key.PEM())
}

// selfSign gives the worker's kubelet the files that a real one makes.
func (s *site) selfSign(edits ...edit) {
	ca := fixture.CA("w-1-ca@1")
	pair := fixture.Sign(ca, pki.Spec{CommonName: "w-1@1", Usage: pki.Server})
	s.worker.WriteAll(map[string]string{layout.KubeletPKIDir + "/kubelet.crt": resign(pair, ca, edits...).PEM() + ca.Certs.PEM(), layout.KubeletPKIDir + "/kubelet.key": pair.Key.PEM()})
}

func addFlag(n *fakecluster.Node, flag string) {
	n.Edit(apiManifest, "--allow-privileged=true", flag)
}

func (s *site) chmod(n *fakecluster.Node, path string, mode os.FileMode) {
	fixture.OK(s.t, os.Chmod(n.Root+path, mode))
}

type savedFile struct {
	content string
	mode    fs.FileMode
}

// filesOf is the nodes' plain files, by their real paths.
func filesOf(c foreign.Cluster) map[string]savedFile {
	files := map[string]savedFile{}
	for _, n := range c.Nodes {
		for path, content := range n.Files("/etc", "/var") {
			if info := fixture.Must(os.Lstat(n.Root + path)); info.Mode().IsRegular() {
				files[n.Root+path] = savedFile{content, info.Mode()}
			}
		}
	}
	return files
}

// restore is several times quicker than a new cluster.
func (s *site) restore(saved map[string]savedFile) {
	now := filesOf(s.Cluster)
	for path, file := range now {
		if saved[path] != file {
			fixture.OK(s.t, os.Remove(path))
		}
	}
	for path, file := range saved {
		if now[path] != file {
			fixture.OK(s.t, errors.Join(os.WriteFile(path, []byte(file.content), file.mode), os.Chmod(path, file.mode)))
		}
	}
}
