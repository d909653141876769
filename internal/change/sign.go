package change

import (
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// Sign makes the decision's Issues, and returns its orders with them. It is apart from Decide because new keys are random.
func (d Decision) Sign(s *node.State, cas map[profile.CAName]pki.Pair, now time.Time) (node.Orders, error) {
	orders := d.Orders
	orders.Writes, orders.Checks = slices.Clone(orders.Writes), slices.Clone(orders.Checks)
	for _, issue := range d.Issues {
		files, chain, err := issue.sign(cas[issue.CA], now)
		if err != nil {
			return orders, fmt.Errorf("issuing %s: %w", issue.File.Path, err)
		}
		orders.Writes = append(orders.Writes, files...)
		for _, flag := range issue.File.Flags {
			if server := s.Service(flag.Component); flag.Serves() && slices.Contains(server.Reads(flag.Name), issue.File.Path) {
				orders.Checks = append(orders.Checks, server.ServedCheck(flag.Name, node.Pin(chain[0])))
			}
		}
	}
	return orders, nil
}

func (i Issue) sign(ca pki.Pair, now time.Time) ([]userdata.File, pki.Certificates, error) {
	if ca.Key.IsZero() {
		return nil, nil, fmt.Errorf("the control planes' bundles lack the key of the %s CA; set deliver_ca_keys = true", i.CA)
	}
	key, err := i.Algorithm.Generate()
	if err != nil {
		return nil, nil, err
	}
	cert, err := ca.Issuer().Issue(pki.Order{Spec: i.Spec, Key: key, Now: now, Life: i.Life})
	if err != nil {
		return nil, nil, err
	}
	chain := ca.Issuer().Chain(cert)
	if i.Key.Path != "" {
		return []userdata.File{{Path: i.File.Path, Mode: i.File.Mode, Content: chain.PEM()}, {Path: i.Key.Path, Mode: i.Key.Mode, Content: key.PEM()}}, chain, nil
	}
	i.Config.Chain, i.Config.Key = chain, key
	text, err := i.Config.Encode()
	return []userdata.File{{Path: i.File.Path, Mode: i.File.Mode, Content: text}}, chain, err
}
