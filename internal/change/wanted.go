package change

import (
	"crypto"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Cluster is what is wanted of all nodes alike.
type Cluster struct {
	Now    time.Time
	Accept Accept

	Step renewal.Step
	// EndsRotation says that the nodes come from a step with two generations, so that one may leave.
	EndsRotation bool
	// Abandoned are the IDs of keys that the first phase of a rotation brought, and that have never signed.
	Abandoned []string
	// Trust has each CA's trusted certificates, and TokenKeys the IDs of the service-account keys. The first signs.
	Trust     map[profile.CAName]input.Maybe[pki.Certificates]
	TokenKeys input.Maybe[[]string]

	// Endpoint is the API's host and port, and SANs are its further names.
	Endpoint input.Maybe[string]
	SANs     input.Maybe[[]string]
	// APIPort is zero if the configuration does not say.
	APIPort input.Maybe[int]
	// CAKeys says that control planes get the CAs' keys, and IssueOnNode that they get no leaves.
	CAKeys, IssueOnNode bool
	Issuers             Issuers
	// Issuing is nil unless the nodes make their keys. TokenKeyPlan then has what TokenKeys names.
	Issuing      *Issuing
	TokenKeyPlan TokenKeyPlan

	// Published are the settings that the cluster's ConfigMaps have from the module. A node without a record of its own joined with them.
	Published kubeadm.Names

	// Hardened are the API server's flags that hardening decides, and Revoked the fingerprints of the certificates that it refuses.
	Hardened, Revoked []string

	// Named are the names of the nodes that are in no pool.
	Named map[string]bool
	Peers Peers
}

// Wanted is what is wanted of one node.
type Wanted struct {
	Cluster
	// Name is empty for a pool's member. Address is the node's own, if the configuration has one.
	Name, Address string
	Role          layout.Role
	Layout        layout.Layout
	// Bundle is nil while a plan does not know it. Files are then the credentials alone.
	Bundle *bundle.Bundle
	Files  []File
	// IssuedNames are those that the last apply gave its certificates.
	IssuedNames []string
	// Settings is nil to leave them alone.
	Settings *input.Maybe[kubeadm.Named]
	// FilesOnly restarts nothing, for a node that is about to join.
	FilesOnly bool
}

// File is one that the node should have.
type File struct {
	layout.File
	// Title is what a plan calls it. A key goes by its certificate's.
	Title string
	// Profile is that of a certificate or a kubeconfig, and empty for any other file.
	Profile string
	// CertPath is set for a key, which changes with the certificate there.
	CertPath string

	Digest input.Maybe[string]
	// Names are a certificate's SANs, and Server a kubeconfig's URL.
	Names  input.Maybe[[]string]
	Server input.Maybe[string]
	// Content and Certs are empty while the bundle is unknown.
	Content string
	Certs   pki.Certificates

	// With keys on nodes, leaf or tokenKey says what the file holds. isSpare is for a token key under its generation's name.
	leaf     *Leaf
	tokenKey crypto.PublicKey
	isSpare  bool
	// stays says that such a file is right as the node has it, and otherwise why says what is wrong with a leaf.
	stays bool
	why   string
}

// WithBundle fills in the files.
func (w Wanted) WithBundle(b *bundle.Bundle) Wanted {
	w.Bundle, w.Layout, w.Files = b, b.Layout, nil
	places := placesOf(b.Layout)
	for _, given := range b.Files {
		file, placed := places[given.Path]
		if !placed {
			file.Title = strings.TrimPrefix(given.Path, layout.ConfigDir+"/")
		}
		file.File = layout.File{Path: given.Path, Mode: given.Mode, Owner: given.Owner, Flags: given.Flags}
		file.Digest, file.Content, file.Certs = input.Known(node.Digest(given.Content)), given.Content, given.Certs
		if credential, found := b.Material.Credential(file.Profile); found && credential.Config != nil {
			file.Server = input.Known(credential.Config.Server.URL())
		} else if found {
			file.Names = input.Known(hostsOf(credential.Chain))
		}
		w.Files = append(w.Files, file)
	}
	return w
}

// Planned is what a plan knows of one credential while the bundle as a whole is unknown.
type Planned struct {
	// Digest is that of its certificate's file, or of its kubeconfig.
	Digest input.Maybe[string]
	Names  input.Maybe[[]string]
}

// WithPlanned fills in the files from the cluster's CAs, and from the credentials by their profiles.
func (w Wanted) WithPlanned(credentials map[string]Planned) Wanted {
	places := placesOf(w.Layout)
	w.Files = nil
	add := func(path string, digest input.Maybe[string]) *File {
		w.Files = append(w.Files, places[path])
		w.Files[len(w.Files)-1].Digest = digest
		return &w.Files[len(w.Files)-1]
	}
	for _, ca := range w.trustedCAs() {
		certs, known := w.Trust[ca.Name].Get()
		add(ca.Cert.Path, input.Maybe[string]{Value: node.Digest(certs.PEM()), Unknown: !known})
	}
	for _, slot := range w.Layout.Slots {
		planned, given := credentials[slot.Profile]
		if !given {
			continue
		}
		file := add(slot.File.Path, planned.Digest)
		file.Names, file.Server = planned.Names, input.Unknown[string]()
		// The other kubeconfigs may lead to the API server beside them.
		if endpoint, known := w.Endpoint.Get(); known && (slot.File.Path == node.AdminKubeconfig || w.Role == layout.Worker && slot.Key.Path == "") {
			file.Server = input.Known("https://" + endpoint)
		}
		if slot.Key.Path != "" {
			add(slot.Key.Path, input.Unknown[string]())
		}
	}
	if w.Role == layout.ControlPlane {
		add(w.Layout.AccountPublicKeys.Path, input.Unknown[string]())
		add(w.Layout.AccountKey.Path, input.Unknown[string]())
	}
	return w
}

// placesOf has a File without content for each path of a layout.
func placesOf(l layout.Layout) map[string]File {
	places := map[string]File{}
	put := func(place layout.File, title, profileName, certPath string) {
		for _, path := range append([]string{place.Path}, place.Copies...) {
			places[path] = File{File: place, Title: title, Profile: profileName, CertPath: certPath}
		}
	}
	for _, ca := range l.CAs {
		put(ca.Cert, string(ca.Name)+" CA", "", "")
		put(ca.Key, "CA keys", "", ca.Cert.Path)
	}
	put(l.SigningCert, "CA keys", "", "")
	put(l.AccountPublicKeys, "token keys", "", "")
	put(l.AccountKey, "token keys", "", l.AccountPublicKeys.Path)
	for _, slot := range l.Slots {
		put(slot.File, slot.Profile, slot.Profile, "")
		put(slot.Key, slot.Profile, "", slot.File.Path)
	}
	delete(places, "")
	return places
}

// file finds the wanted file at a path.
func (w Wanted) file(path string) (File, bool) {
	at := slices.IndexFunc(w.Files, func(f File) bool { return f.Path == path })
	if at < 0 {
		return File{}, false
	}
	return w.Files[at], true
}

// CertificatesAt are those of the wanted file at a path, if they are known.
func (w Wanted) CertificatesAt(path string) pki.Certificates {
	file, _ := w.file(path)
	return file.Certs
}

func (w Wanted) has(path string) bool {
	_, found := w.file(path)
	return found
}

func (w Wanted) trustedCAs() []layout.CA {
	return slices.DeleteFunc(slices.Clone(w.Layout.CAs), func(ca layout.CA) bool { return !slices.Contains(ca.Roles, w.Role) })
}

// Questions are what Decide has to know of the machine.
func (w Wanted) Questions() node.Questions {
	q := node.Questions{Layout: w.Layout, Role: w.Role, Keys: map[string][]string{}, PrivateKeys: w.privateKeys()}
	for _, file := range w.Files {
		q.Digests = append(q.Digests, file.Path)
	}
	q.Digests = append(q.Digests, kubeadm.ResolvedConf)
	for _, ca := range w.trustedCAs() {
		if !w.has(ca.Key.Path) && w.Role != layout.Worker {
			for _, cert := range w.Trust[ca.Name].Value {
				q.Keys[ca.Key.Path] = append(q.Keys[ca.Key.Path], node.KeyTail(cert.PublicKey))
			}
		}
	}
	return q
}

// ServedNames are those of the certificates that the node is to serve.
func (w Wanted) ServedNames() []string {
	var names []string
	for _, file := range w.Files {
		names = append(names, file.Names.Value...)
	}
	if w.IssueOnNode && w.Role == layout.ControlPlane {
		names = append(names, w.apiNames().Value...)
	}
	return input.Set(names)
}

// apiNames are the endpoint's host and the further SANs.
func (c Cluster) apiNames() input.Maybe[[]string] {
	return input.Maybe[[]string]{Value: input.Set(append([]string{hostOf(c.Endpoint.Value)}, c.SANs.Value...)), Unknown: c.Endpoint.Unknown || c.SANs.Unknown}
}

// hostsOf lists the names and addresses of the first certificate.
func hostsOf(certs pki.Certificates) []string {
	if certs == nil {
		return nil
	}
	return input.NamesOf(certs[0].DNSNames, certs[0].IPAddresses).Strings()
}

// hostOf is a URL's or an endpoint's host in canonical form, or empty.
func hostOf(url string) string {
	endpoint, err := input.ParseEndpoint(strings.Replace(url, "http://", "https://", 1))
	if err != nil {
		return ""
	}
	return endpoint.Host.String()
}

// sameServer compares two URLs, however they are spelled.
func sameServer(a, b string) bool {
	first, err := input.ParseEndpoint(a)
	second, otherErr := input.ParseEndpoint(b)
	return a == b || err == nil && otherErr == nil && first.URL() == second.URL()
}

func (c Cluster) expired(certs pki.Certificates) bool {
	return certs != nil && c.Now.After(certs[0].NotAfter)
}

// underSigner reports whether the CA that signs issued the certificate. A CA that a plan does not know yet
// is being renewed or joined by another, so it still signs.
func (c Cluster) underSigner(ca profile.CAName, certs pki.Certificates) bool {
	trust, known := c.Trust[ca].Get()
	return !known || len(trust) == 0 || trust[:1].Anchor(certs) != nil
}

// underTrust is underSigner for any CA that is trusted.
func (c Cluster) underTrust(ca profile.CAName, certs pki.Certificates) bool {
	trust, known := c.Trust[ca].Get()
	return !known || trust.Anchor(certs) != nil
}
