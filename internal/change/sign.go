package change

import (
	"crypto"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// Issue is a credential that the rollout signs itself, for a new key.
type Issue struct {
	CA        profile.CAName
	Spec      pki.Spec
	Algorithm pki.Algorithm
	Life      time.Duration
	// File and Key are where it goes. A kubeconfig has no Key, and has its other fields in Config.
	File, Key layout.File
	Config    kubeconfig.Config
}

// TokenKeyWrite is a file that gets a service-account key, which a Decision knows only by its public half.
type TokenKeyWrite struct {
	userdata.File
	Public crypto.PublicKey
}

// Signing is what Sign needs from outside.
type Signing struct {
	Now    time.Time
	Issuer func(profile.CAName) (pki.Issuer, error)
	// Requests are the node's, one for each Issue, and KeyBatch names their keys there. Without them Sign makes the keys.
	Requests []pki.Request
	KeyBatch string
	// TokenKey finds the private half of a service-account key.
	TokenKey func(crypto.PublicKey) (pki.Key, error)
}

// KeyOrders ask a node for the keys of the Issues.
func (d Decision) KeyOrders() []node.KeyOrder {
	orders := make([]node.KeyOrder, len(d.Issues))
	for i, issue := range d.Issues {
		orders[i] = node.KeyOrder{Algorithm: issue.Algorithm, Spec: issue.Spec}
	}
	return orders
}

// Sign completes the decision's orders with all that is secret or random, and so is apart from Decide.
// It also returns Kept with the new certificates.
func (d Decision) Sign(s *node.State, with Signing) (node.Orders, map[string]pki.Certificates, error) {
	orders, held := d.Orders, map[string]pki.Certificates{}
	orders.Writes, orders.Checks, orders.KeyBatch = slices.Clone(orders.Writes), slices.Clone(orders.Checks), with.KeyBatch
	maps.Copy(held, d.Kept)
	for _, write := range d.TokenKeyWrites {
		key, err := with.TokenKey(write.Public)
		if err != nil {
			return orders, nil, err
		}
		write.Content = key.PEM()
		orders.Writes = append(orders.Writes, write.File)
	}
	for i, issue := range d.Issues {
		chain, err := issue.addTo(&orders, i, with)
		if err != nil {
			return orders, nil, fmt.Errorf("issuing %s: %w", issue.File.Path, err)
		}
		for _, file := range filesAt(issue.File, "") {
			held[file.Path] = chain
		}
		for _, flag := range issue.File.Flags {
			if server := s.Service(flag.Component); flag.Serves() && slices.Contains(server.Reads(flag.Name), issue.File.Path) && !server.IsOn(bootstrapsServing) {
				orders.Checks = append(orders.Checks, server.ServedCheck(flag.Name, node.Pin(chain[0])))
			}
		}
	}
	if with.Requests != nil {
		orders.Writes = append(orders.Writes, ownKeysRecord(s, held))
	}
	return orders, held, nil
}

// ownKeysRecord keeps the old record's entries for keys that are still on the node, since these orders may replace only some keys.
func ownKeysRecord(s *node.State, held map[string]pki.Certificates) userdata.File {
	var pins []string
	recorded := strings.Fields(s.Files[node.OwnKeysRecord].Public)
	for _, slot := range s.Layout.Slots {
		if certs := held[slot.File.Path]; certs != nil {
			pins = append(pins, node.Pin(certs[0]))
		} else if certs := s.Certificates(slot.File.Path); certs != nil && slices.Contains(recorded, node.Pin(certs[0])) {
			pins = append(pins, node.Pin(certs[0]))
		}
	}
	return userdata.File{Path: node.OwnKeysRecord, Content: strings.Join(pins, "\n") + "\n", Mode: layout.PublicMode}
}

// addTo signs the credential, and orders its files.
func (i Issue) addTo(orders *node.Orders, index int, with Signing) (pki.Certificates, error) {
	issuer, err := with.Issuer(i.CA)
	if err != nil {
		return nil, err
	}
	var (
		key     pki.Key
		subject crypto.Signer
	)
	if with.Requests != nil {
		subject = with.Requests[index]
	} else if key, err = i.Algorithm.Generate(); err == nil {
		subject = key
	} else {
		return nil, err
	}
	cert, err := issuer.Issue(pki.Order{Spec: i.Spec, Key: subject, Now: with.Now, Life: i.Life})
	if err != nil {
		return nil, err
	}
	chain, holder := issuer.Chain(cert), i.Key
	var before, after, content string
	i.Config.Chain, i.Config.Key = chain, key
	switch {
	case i.Key.Path != "":
		orders.Writes, content = append(orders.Writes, filesAt(i.File, chain.PEM())...), key.PEM()
	case key.IsZero():
		holder = i.File
		before, after, err = i.Config.EncodeAroundKey()
	default:
		holder = i.File
		content, err = i.Config.Encode()
	}
	for _, file := range filesAt(holder, content) {
		if key.IsZero() {
			orders.KeyWrites = append(orders.KeyWrites, node.KeyWrite{File: file, Key: index, Before: before, After: after})
		} else {
			orders.Writes = append(orders.Writes, file)
		}
	}
	return chain, err
}

// filesAt are a place and its copies.
func filesAt(place layout.File, content string) []userdata.File {
	var files []userdata.File
	for _, path := range append([]string{place.Path}, place.Copies...) {
		files = append(files, userdata.File{Path: path, Content: content, Mode: place.Mode, Owner: place.Owner})
	}
	return files
}
