// Package audit finds the faults of a cluster's PKI, from its nodes as they were observed.
//
// Observe or Read looks at one node, and Run judges them together. checks lists all that is looked
// for. Nothing here opens a connection or a file by itself, and no report holds a key.
package audit

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// Host is a machine that was to be looked at.
type Host struct {
	// Name is as the user gave it.
	Name string
	// State is nil if Err says why it could not be observed.
	State *node.State
	Err   error
	// SeenAt is when it was, on the clock of Options.Now.
	SeenAt time.Time
}

// Options are what a user can choose.
type Options struct {
	Now time.Time
	// EarlyRenewal is how much of its life a leaf has left when it is due. Nil is the provider's default.
	EarlyRenewal *time.Duration
}

// Report is the outcome of an audit.
type Report struct {
	At    time.Time    `json:"checked_at"`
	Hosts []HostReport `json:"hosts"`
	// Faults need mending. Advice is about what works as its installer meant it, and could be safer.
	Faults []Finding `json:"faults"`
	Advice []Finding `json:"advice"`
}

// HostReport is what one host has. Only its Host is set beside an Error.
type HostReport struct {
	Host         string        `json:"host"`
	Error        string        `json:"error,omitempty"`
	Node         string        `json:"node,omitempty"`
	Roles        []layout.Role `json:"roles,omitempty"`
	Layout       string        `json:"layout,omitempty"`
	Certificates []Certificate `json:"certificates"`
}

// Certificate is one that is in use.
type Certificate struct {
	// Name is its profile's, or its CA's with "-ca" after it.
	Name       string    `json:"name"`
	Path       string    `json:"path"`
	CommonName string    `json:"common_name"`
	Subject    string    `json:"subject"`
	Issuer     string    `json:"issuer"`
	Serial     string    `json:"serial"`
	SANs       []string  `json:"sans"`
	ReadBy     []string  `json:"read_by"`
	NotBefore  time.Time `json:"not_before"`
	NotAfter   time.Time `json:"not_after"`
	DueAt      time.Time `json:"due_at"`
}

// Finding is one fault, or one piece of advice, on one host.
type Finding struct {
	// Check is the name of the one that found it.
	Check string `json:"check"`
	Host  string `json:"host"`
	// Path is the file that it is about, if any.
	Path   string `json:"path,omitempty"`
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

// Incomplete reports whether a host could not be looked at.
func (r Report) Incomplete() bool {
	return slices.ContainsFunc(r.Hosts, func(h HostReport) bool { return h.Error != "" })
}

// check is one thing that is looked for.
type check struct {
	// name is in every output, so people's alerts depend on it.
	name     string
	find     func(machines) []Finding
	isAdvice bool
}

// checks is the whole policy, in the order of the report.
func checks() []check {
	fault := func(name string, find func(machines) []Finding) check { return check{name, find, false} }
	advice := func(name string, find func(machines) []Finding) check { return check{name, find, true} }
	return []check{
		fault("missing", onEach(missingOrDamaged)),
		fault("expired", onEach(expired)),
		fault("not-yet-valid", onEach(notYetValid)),
		fault("due", onEach(due)),
		fault("clock", onEach(wrongClock)),

		fault("leaf-as-ca", onEach(leafAsCA)),
		fault("chain", onEach(brokenChain)),
		fault("key-mismatch", onEach(keyMismatch)),
		fault("usage", onEach(wrongUsage)),
		fault("identity", onEach(wrongIdentity)),
		fault("signer", onEach(signerWithManyCAs)),
		fault("shared-ca", onEach(sharedCA)),

		fault("missing-name", missingName),
		fault("joined-names", joinedNames),

		fault("not-loaded", onEach(notLoaded)),
		fault("unhealthy", onEach(unhealthy)),
		fault("stray-manifest", onEach(strayManifest)),
		fault("kubelet-link", onEach(kubeletLinkIsFile)),
		fault("kubelet-refused", kubeletRefused),

		fault("ca-mismatch", differentCAs),
		fault("token-key-mismatch", differentTokenKeys),
		fault("unfinished-rotation", unfinishedRotation),
		fault("unfinished-renewal", onEach(unfinishedRenewal)),

		fault("kubeconfig-ca", onEach(kubeconfigWithOtherCA)),
		fault("masters", onEach(misplacedMasters)),
		fault("mode", onEach(looseMode)),
		fault("owner", onEach(wrongOwner)),
		fault("stray-key", onEach(strayKey)),

		advice("unencrypted-secrets", onEach(unencryptedSecrets)),
		advice("unverified-kubelets", onEach(unverifiedKubelets)),
		advice("super-admin", onEach(superAdminOnDisk)),
		advice("kubelet-self-signed", onEach(expiredSelfSigned)),
		advice("kubelet-config-mode", onEach(readableKubeletConfig)),
		advice("no-signer", rotationWithoutSigner),
	}
}

// onEach makes a check of a cluster from one that needs only a single machine.
func onEach(find func(*machine) []Finding) func(machines) []Finding {
	return func(all machines) (found []Finding) {
		for _, m := range all {
			found = append(found, find(m)...)
		}
		return found
	}
}

// Run audits hosts, which it takes for nodes of one cluster.
func Run(hosts []Host, options Options) Report {
	report := Report{At: options.Now.UTC().Truncate(time.Second), Faults: []Finding{}, Advice: []Finding{}}
	var all machines
	for _, host := range hosts {
		if host.Err != nil {
			report.Hosts = append(report.Hosts, HostReport{Host: host.Name, Error: host.Err.Error(), Certificates: []Certificate{}})
			continue
		}
		m := newMachine(host.State)
		m.host, m.seenAt, m.Options = host.Name, host.SeenAt, options
		all, report.Hosts = append(all, m), append(report.Hosts, m.report())
	}
	for _, c := range checks() {
		list, seen := &report.Faults, map[Finding]bool{}
		if c.isAdvice {
			list = &report.Advice
		}
		for _, finding := range c.find(all) {
			if finding.Check = c.name; !seen[finding] {
				*list, seen[finding] = append(*list, finding), true
			}
		}
	}
	return report
}

func (m *machine) report() HostReport {
	report := HostReport{Host: m.host, Node: m.s.Name(), Roles: m.roles, Layout: m.s.Layout.Name, Certificates: []Certificate{}}
	for _, u := range m.uses {
		if u.kind == signing && u.path == m.trustPath(u.ca) {
			continue
		}
		for _, cert := range u.listed() {
			report.Certificates = append(report.Certificates, Certificate{
				Name: u.name, Path: u.path, CommonName: cert.Subject.CommonName, Subject: cert.Subject.String(), Issuer: cert.Issuer.String(),
				Serial: cert.SerialNumber.Text(16), SANs: append([]string{}, namesOf(cert)...), ReadBy: append([]string{}, m.readers(u)...),
				NotBefore: cert.NotBefore.UTC(), NotAfter: cert.NotAfter.UTC(), DueAt: m.dueAt(u, cert).UTC(),
			})
		}
	}
	return report
}

// finding is about a file of the machine, or about none if path is empty.
func (m *machine) finding(path, remedy, cause string, args ...any) Finding {
	return Finding{Host: m.host, Path: path, Cause: fmt.Sprintf(cause, args...), Remedy: remedy}
}

// title tells a certificate from the others in its file.
func title(cert *x509.Certificate) string {
	return fmt.Sprintf("%q", cmp.Or(cert.Subject.CommonName, cert.Subject.String()))
}
