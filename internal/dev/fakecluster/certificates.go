package fakecluster

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const year = 365 * 24 * time.Hour

// remembered keeps a function's results, since each request looks at the same few files again.
func remembered[K comparable, V any](compute func(K) V) func(K) V {
	var results sync.Map
	return func(key K) V {
		result, found := results.Load(key)
		if !found {
			result = compute(key)
			results.Store(key, result)
		}
		value, _ := result.(V)
		return value
	}
}

// certificates reads PEM as Kubernetes does, and not as forgivingly as package pki.
var certificates = remembered(func(text string) (certs []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	return certs
})

// pair is a chain and its key in PEM.
type pair struct{ chain, key string }

var checkPair = remembered(func(p pair) error {
	_, err := tls.X509KeyPair([]byte(p.chain), []byte(p.key))
	return err
})

func (p pair) check() error { return checkPair(p) }

func (p pair) validAt(now time.Time) bool {
	return p.check() == nil && !now.After(certificates(p.chain)[0].NotAfter)
}

// validity is the time in which a verified chain stays good.
type validity struct{ from, to time.Time }

func (c *Cluster) verify(chain, trust string, usage x509.ExtKeyUsage, name string) error {
	certs, now, key := certificates(chain), c.Now(), fmt.Sprint(usage, name, chain, "|", trust)
	if len(certs) == 0 {
		return errors.New("no certificate was shown")
	}
	if good := c.verified[key]; !now.Before(good.from) && !now.After(good.to) {
		return nil
	}
	options := x509.VerifyOptions{DNSName: name, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage}, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, ca := range certificates(trust) {
		options.Roots.AddCert(ca)
	}
	for _, parent := range certs[1:] {
		options.Intermediates.AddCert(parent)
	}
	paths, err := certs[0].Verify(options)
	if err != nil {
		return err
	}
	good := validity{now, certs[0].NotAfter}
	for _, cert := range paths[0] {
		if cert.NotAfter.Before(good.to) {
			good.to = cert.NotAfter
		}
	}
	c.verified[key] = good
	return nil
}

// subject is who a certificate is.
type subject struct {
	name   string
	groups []string
	usages []x509.ExtKeyUsage
	hosts  []string
}

var (
	asServer = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	asClient = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	asBoth   = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
)

func subjectOf(chain string) subject {
	cert := certificates(chain)[0]
	s := subject{cert.Subject.CommonName, cert.Subject.Organization, cert.ExtKeyUsage, append([]string{}, cert.DNSNames...)}
	for _, address := range cert.IPAddresses {
		s.hosts = append(s.hosts, address.String())
	}
	return s
}

// issue signs as kubeadm does, with its serial numbers of 63 bits. A subject without usages is a
// CA, and without a CA the certificate signs itself.
func (c *Cluster) issue(ca pair, s subject, life time.Duration) (pair, error) {
	key := fixture.Key()
	template := &x509.Certificate{
		SerialNumber: fixture.Must(rand.Int(rand.Reader, big.NewInt(math.MaxInt64))), Subject: pkix.Name{CommonName: s.name, Organization: s.groups},
		NotBefore: c.Now().Add(-5 * time.Minute), NotAfter: c.Now().Add(life),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: s.usages, BasicConstraintsValid: true,
	}
	if s.usages == nil {
		template.IsCA, template.KeyUsage = true, template.KeyUsage|x509.KeyUsageCertSign
	}
	for _, host := range s.hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	parent, signer := template, key
	if ca != (pair{}) {
		if err := ca.check(); err != nil {
			return pair{}, fmt.Errorf("the CA cannot sign %s: %w", s.name, err)
		}
		parent, signer = certificates(ca.chain)[0], fixture.Must(pki.ParseKey(ca.key))
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer.Signer())
	return pair{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), key.PEM()}, err
}

// Reissue writes a pair like the one at a path, to another path and with another life. The
// paths are without .crt and .key.
func (n *Node) Reissue(from, to string, ca pki.Pair, life time.Duration) {
	n.writePair(to, fixture.Must(n.cluster.issue(pair{ca.Certs.PEM(), ca.Key.PEM()}, subjectOf(n.Read(from+".crt")), life)))
}

func (n *Node) readPair(stem string) pair { return pair{n.Read(stem + ".crt"), n.Read(stem + ".key")} }

func (n *Node) writePair(stem string, p pair) {
	n.Write(stem+".key", p.key)
	n.Write(stem+".crt", p.chain)
}
