package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// State is what one apply leaves for the next. It holds no secret, and is stored as JSON. The
// zero State knows nothing, and so has every node visited.
type State struct {
	Nodes map[string]Delivery `json:"nodes,omitempty"`
	// Reached is the last step that arrived everywhere.
	Reached *renewal.Step `json:"reached,omitempty"`
	// Partial is a step that some nodes may be at instead.
	Partial *renewal.Step `json:"partial,omitempty"`
	// Published is a digest of what the cluster's own objects were last brought to.
	Published string `json:"published,omitempty"`
	// Issuers is a digest of the IssuerFlags that the API servers were last given.
	Issuers string `json:"issuers,omitempty"`
	// Settings is a digest of those that the cluster's ConfigMaps were last given.
	Settings string `json:"settings,omitempty"`
	// Fixed holds, by name, a digest of each input that no running cluster takes.
	Fixed map[string]string `json:"fixed,omitempty"`
	// Formed says that a control plane has been seen in the cluster.
	Formed bool `json:"formed,omitempty"`
	// CAKeys says that control planes have been given the CAs' keys.
	CAKeys   bool     `json:"ca_keys,omitempty"`
	Hardened Hardened `json:"hardened,omitzero"`
	// TokenKeys are the public halves of the service-account keys in PEM, where the nodes make their keys.
	TokenKeys string `json:"token_keys,omitempty"`
	// Inventory has those nodes' certificates. The caller stores it, and an idle plan does not need it.
	Inventory Inventory `json:"-"`
}

// Delivery is what a node last received.
type Delivery struct {
	Fingerprint string    `json:"fingerprint"`
	DeliveredAt time.Time `json:"delivered_at"`
	// Step is the rotation's at that time.
	Step *renewal.Step `json:"step,omitempty"`
	// Trigger is a digest, and so is Machine: of the Node's and its machine's IDs.
	Trigger string `json:"trigger,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Parts holds digests of what the node was brought to that is in none of its bundle's files.
	Parts Parts `json:"parts,omitzero"`
	// Names are those that a control plane's or an etcd host's certificates were given.
	Names []string `json:"names,omitempty"`
	// RenewAt, ExpiresAt and Keys are about the certificates of a node that makes its keys.
	RenewAt   time.Time `json:"renew_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Keys      []string  `json:"keys,omitempty"`
	// Logins holds, by fingerprint, when each certificate ends with which its kubelet has logged in, in Unix time.
	Logins map[string]int64 `json:"logins,omitempty"`
	// Unfinished says that later work on the node began and did not end, so that it needs a
	// visit even if the configuration goes back to Fingerprint.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Parts are digests.
type Parts struct {
	// Names is that of the API's names, where kubeadm issues its certificate.
	Names string `json:"names,omitempty"`
	// Settings is that of the module's settings for it, and Node that of its labels and taints.
	Settings string `json:"settings,omitempty"`
	Node     string `json:"node,omitempty"`
}

// unfinished is no digest, so the next apply looks again, whatever the configuration then says.
const unfinished = "unfinished"

// moves reports whether any node may be at another step than wanted.
func (s State) moves(wanted renewal.Step) bool {
	return s.Reached == nil || *s.Reached != wanted || s.Partial != nil
}

// digest is unknown if any value is, and empty for one empty value.
func digest(values ...input.Maybe[string]) input.Maybe[string] {
	if len(values) == 1 && values[0] == input.Known("") {
		return values[0]
	}
	hash := sha256.New()
	for _, value := range values {
		if value.Unknown {
			return input.Unknown[string]()
		}
		_, _ = fmt.Fprintf(hash, "%d:%s", len(value.Value), value.Value)
	}
	return input.Known(hex.EncodeToString(hash.Sum(nil)[:16]))
}

// each turns a list into arguments of digest.
func each(list input.Maybe[[]string]) []input.Maybe[string] {
	if list.Unknown {
		return []input.Maybe[string]{input.Unknown[string]()}
	}
	values := make([]input.Maybe[string], len(list.Value))
	for i, text := range list.Value {
		values[i] = input.Known(text)
	}
	return values
}
