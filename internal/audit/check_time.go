package audit

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// dueAt is when the provider would renew the certificate, or when its kubelet should have done so.
func (m *machine) dueAt(u use, cert *x509.Certificate) time.Time {
	span := pki.SpanOf(cert)
	switch {
	case u.kind == selfSigned:
		return span.End
	case u.kind == rotated: // between 70 and 90 % of its life
		return renewal.Policy{Defaults: renewal.Defaults{Share: 10}}.RenewAt(span)
	case pki.IsCA(cert):
		return renewal.Policy{Defaults: renewal.CADefaults()}.RenewAt(span)
	}
	// kubeadm starts some leaves when their CA starts, which says nothing about their age.
	if yearBefore := span.End.Add(-renewal.Year); span.Start.Before(yearBefore) {
		span.Start = yearBefore
	}
	return renewal.Policy{Defaults: renewal.LeafDefaults(), Early: m.EarlyRenewal, MayBeCut: true}.RenewAt(span)
}

// eachDated calls judge for every certificate whose dates someone verifies. judge returns what is wrong with it, or nothing.
func (m *machine) eachDated(remedy func(use, *x509.Certificate) string, judge func(use, *x509.Certificate) string) (found []Finding) {
	for _, u := range m.uses {
		for _, cert := range u.certs {
			which := "the certificate" // so that files which expire on the same day share one finding
			if len(u.certs) > 1 {
				which += " " + title(cert)
			}
			if wrong := judge(u, cert); wrong != "" && u.kind != selfSigned {
				found = append(found, m.finding(u.path, remedy(u, cert), "%s %s", which, wrong))
			}
		}
	}
	return found
}

func (m *machine) renew(u use, cert *x509.Certificate) string {
	switch due := m.dueForKubeadm(); {
	case len(due) > 1 && slices.ContainsFunc(due, func(other use) bool { return other.certs[0] == cert }):
		var all use
		for _, other := range due {
			all.flags = append(all.flags, other.flags...)
		}
		return "run `kubeadm certs renew all`" + m.thenRestart(all)
	case !pki.IsCA(cert):
		return m.reissue(u)
	case m.managed():
		return "renew that CA where it is defined, or rotate it with ca_rotation, and run `terraform apply`"
	}
	return "kubeadm renews no CA; " + rotateWithUs
}

// dueForKubeadm lists the leaves that are due, and that kubeadm would renew.
func (m *machine) dueForKubeadm() []use {
	return slices.DeleteFunc(m.leaves(), func(u use) bool {
		return m.managed() || u.name == profile.KubeletConfig || m.kubeadmName(u) == "" || !renewal.Passed(m.dueAt(u, u.certs[0]), m.Now)
	})
}

func day(at time.Time) string { return at.UTC().Format(time.DateOnly) }

func expired(m *machine) []Finding {
	return m.eachDated(m.renew, func(_ use, cert *x509.Certificate) string {
		if m.Now.After(cert.NotAfter) {
			return "expired on " + day(cert.NotAfter)
		}
		return ""
	})
}

func due(m *machine) []Finding {
	return m.eachDated(m.renew, func(u use, cert *x509.Certificate) string {
		switch {
		case m.Now.After(cert.NotAfter) || !renewal.Passed(m.dueAt(u, cert), m.Now):
			return ""
		case u.kind == rotated:
			return "expires on " + day(cert.NotAfter) + ", and the kubelet should have renewed it by now"
		}
		return "is due for renewal: it expires on " + day(cert.NotAfter)
	})
}

func notYetValid(m *machine) []Finding {
	remedy := func(u use, cert *x509.Certificate) string {
		return "set the clock of the machine that issued it; then " + m.renew(u, cert)
	}
	return m.eachDated(remedy, func(_ use, cert *x509.Certificate) string {
		if m.Now.Before(cert.NotBefore) {
			return "is not valid before " + renewal.FormatTime(cert.NotBefore)
		}
		return ""
	})
}

// wrongClock finds a clock that is further off than new certificates allow for.
func wrongClock(m *machine) []Finding {
	if m.s.Now.IsZero() || m.s.Now.Sub(m.seenAt).Abs() <= renewal.Backdate {
		return nil
	}
	return []Finding{m.finding("", "set whichever of the two is wrong, and keep it in step with NTP",
		"its clock says %s, which is %s from this machine's", renewal.FormatTime(m.s.Now), m.s.Now.Sub(m.seenAt).Abs().Round(time.Minute))}
}
