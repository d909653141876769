// Package profile is the catalogue of roles in a Kubernetes PKI: for each, the subject,
// usages and default names of its certificate, and the CA that signs it. Where its
// files go is the business of package layout.
//
// Lookup finds a role, and Profile.Spec turns it and a user's Inputs into a pki.Spec.
// The rows are in catalogue.go; a new role is a new row.
package profile

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Kind is the form in which a role's credential is kept.
type Kind uint8

// Kinds can be combined to look a profile up among several.
const (
	Leaf Kind = 1 << iota
	Kubeconfig
	// Authority is the request for an intermediate CA.
	Authority
)

// Profile is one row of the catalogue.
type Profile struct {
	Name string
	Kind Kind
	// Signer is empty for free-form profiles, which have no place on a node.
	Signer CAName
	// Token marks a kubeconfig that holds a token and no certificate.
	Token bool

	// commonName may end in nodeMark.
	commonName string
	groups     []string
	usage      pki.Usage
	// hosts are the SANs that every certificate of the profile has.
	hosts []input.Host
	// authorized marks a subject to which the cluster grants rights, so that it must be exact.
	authorized bool
	// takes lists the arguments that the profile uses, and needs those it cannot do without.
	takes, needs []Argument
}

const nodeMark = "{node}"

// All lists the profiles of the given kinds. They are copies, which the caller may change.
func All(kinds Kind) []Profile {
	return slices.DeleteFunc(catalogue(), func(p Profile) bool { return p.Kind&kinds == 0 })
}

// Names lists the names of the profiles of the given kinds.
func Names(kinds Kind) []string {
	var names []string
	for _, p := range All(kinds) {
		names = append(names, p.Name)
	}
	return names
}

// Lookup finds a profile of one of the given kinds.
func Lookup(name string, kinds Kind) (Profile, error) {
	for _, p := range catalogue() {
		if p.Name != strings.ToLower(input.Trim(name)) {
			continue
		}
		if p.Kind&kinds != 0 {
			return p, nil
		}
		resource := map[Kind]string{Leaf: "k8spki_leaf_cert", Kubeconfig: "k8spki_kubeconfig", Authority: "k8spki_ca"}[p.Kind]
		return Profile{}, fmt.Errorf("profile %q does not belong here: it is made by %s; use that, or one of %s", p.Name, resource, input.List(Names(kinds)))
	}
	return Profile{}, fmt.Errorf("%s is not a profile; use one of %s", input.Quote(name), input.List(Names(kinds)))
}

// Takes reports whether an argument shapes the profile's certificate.
func (p Profile) Takes(argument Argument) bool { return slices.Contains(p.takes, argument) }

// Check refuses a certificate, signed by anyone, that could not do the profile's job.
func (p Profile) Check(cert *x509.Certificate) error {
	if cert.IsCA {
		return fmt.Errorf("certificate %s is a CA, where profile %q needs a leaf; issue one from it", pki.Name(cert), p.Name)
	}
	if !pki.Allows(cert, p.usage) {
		return fmt.Errorf("certificate %s lacks the extended key usage of profile %q (%s); issue it with that profile",
			pki.Name(cert), p.Name, strings.Join(p.usage.Strings(), " and "))
	}
	have := pki.SpecOf(cert)
	if err := checkSubject(have.CommonName, have.Organizations, p.usage); err != nil || !p.authorized {
		return err
	}
	prefix, perNode := strings.CutSuffix(p.commonName, nodeMark)
	if have.CommonName != p.commonName && (!perNode || !strings.HasPrefix(have.CommonName, prefix)) {
		return fmt.Errorf("certificate %s does not have the common name of profile %q, which is %q; issue it with that profile", pki.Name(cert), p.Name, p.commonName)
	}
	for _, group := range p.groups {
		// kubeadm put its admin in system:masters until 1.28, and that grants no less.
		if !slices.Contains(have.Organizations, group) && (group != clusterAdmins || !slices.Contains(have.Organizations, Masters)) {
			return fmt.Errorf("certificate %s lacks the group %q of profile %q; issue it with that profile", pki.Name(cert), group, p.Name)
		}
	}
	return nil
}

// IsAdmin reports whether cert belongs to one of kubeadm's administrator groups.
func IsAdmin(cert *x509.Certificate) bool {
	return slices.Contains(cert.Subject.Organization, Masters) || slices.Contains(cert.Subject.Organization, clusterAdmins)
}

// NodeOf returns the node that cert identifies, if it is a kubelet's.
func NodeOf(cert *x509.Certificate) (string, bool) {
	return strings.CutPrefix(cert.Subject.CommonName, nodePrefix)
}
