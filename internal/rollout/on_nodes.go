package rollout

import (
	"context"
	"crypto"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// KeysOnNodes takes the place of a Cluster's CAs, AccountKeyIDs and Nodes, which it gives for any step of
// the rotation at hand. Fill it in, and call Describe.
type KeysOnNodes struct {
	// Roots are the CAs of the wanted step, and those that its rotation has retired.
	Roots map[cluster.RootName]Root
	// TokenKeys are the service-account keys that the module has, by generation. OlderTokenKeys only verify.
	TokenKeys      map[int64]input.Maybe[pki.Key]
	OlderTokenKeys input.Maybe[[]crypto.PublicKey]
	// Issuing needs neither Ends nor Postpones.
	Issuing input.Maybe[change.Issuing]

	nodes map[string]describedNode
	// founder is the init node as it is while it founds the cluster.
	founder func() (describedNode, error)
}

// Root is one generation of a CA.
type Root struct {
	// Certs is its certificate and those of its issuers, and Trusted the part of that which nodes trust.
	Certs, Trusted input.Maybe[pki.Certificates]
	// Key is zero if it is not at hand. Open is nil unless the key is in a store.
	Key  input.Maybe[pki.Key]
	Open func(context.Context) (pki.Authority, error)
}

func (r Root) canSign() bool { return r.Open != nil || r.Key.Unknown || !r.Key.Value.IsZero() }

// describedNode is all that is the same at every step.
type describedNode struct {
	role    Role
	address input.Maybe[string]
	roots   cluster.Roots
	request input.Maybe[bundle.Request]
	leaves  []change.Leaf
	digest  input.Maybe[string]
}

// Describe works out the nodes from the module's variables, as cluster.ReadVariables returns them.
func (k *KeysOnNodes) Describe(variables input.Value) error {
	described, err := cluster.Describe(variables, false)
	if err != nil {
		return err
	}
	k.nodes = map[string]describedNode{}
	for _, n := range described.Nodes {
		if k.nodes[n.Name], err = k.describe(described, n); err != nil {
			return fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	k.founder = sync.OnceValues(func() (describedNode, error) {
		founding, err := cluster.Describe(variables, true)
		if err != nil {
			return describedNode{}, err
		}
		name := variables.Get("init_node").Text()
		return k.describe(founding, founding.Nodes[slices.IndexFunc(founding.Nodes, func(n cluster.Node) bool { return n.Name == name })])
	})
	return nil
}

func (k *KeysOnNodes) describe(c *cluster.Described, n cluster.Node) (describedNode, error) {
	d := describedNode{role: n.Role, address: n.Address, roots: c.Roots(n.Role), request: c.Request(n)}
	credentials, whileRead := c.Leaves(n)
	parts := []input.Maybe[string]{{Value: fmt.Sprint(d.request.Value.ExtraFiles, d.request.Value.FileModes, d.request.Value.ControlPlaneNames), Unknown: d.request.Unknown}}
	for i, credential := range slices.Concat(credentials, whileRead) {
		leaf := change.Leaf{Profile: credential.Profile.Name, WhileRead: i >= len(credentials)}
		var err error
		if leaf.Spec, err = c.Spec(credential); err != nil {
			return d, fmt.Errorf("its %s certificate: %w", leaf.Profile, err)
		}
		if leaf.Spec.Unknown = leaf.Spec.Unknown || k.Issuing.Unknown; credential.Profile.Kind == profile.Kubeconfig {
			leaf.Server = input.Maybe[string]{Value: "https://" + credential.Server.Authority.Value, Unknown: credential.Server.Authority.Unknown}
		}
		spec := leaf.Spec.Value
		parts = append(parts, input.Maybe[string]{Value: fmt.Sprint(leaf.Profile, spec.CommonName, spec.Organizations, spec.Names.Strings()), Unknown: leaf.Spec.Unknown}, leaf.Server)
		d.leaves = append(d.leaves, leaf)
	}
	d.digest = digest(parts...)
	return d, nil
}

// signer is the CA that signs at a step.
func (k *KeysOnNodes) signer(ca profile.CAName, step renewal.Step) (cluster.RootName, Root) {
	name := cluster.RootName{Purpose: string(ca), Generation: cluster.TrustedGenerations(step)[0]}
	return name, k.Roots[name]
}

// trusted is a CA's file at a step.
func (k *KeysOnNodes) trusted(ca profile.CAName, step renewal.Step) (text input.Maybe[string]) {
	for _, generation := range cluster.TrustedGenerations(step) {
		certs := k.Roots[cluster.RootName{Purpose: string(ca), Generation: generation}].Trusted
		text.Value, text.Unknown = text.Value+certs.Value.PEM(), text.Unknown || certs.Unknown
	}
	return text
}

// at is the rollout of one step on the way to the wanted one.
func (r Rollout) at(step renewal.Step) Rollout {
	k, c := r.Cluster.KeysOnNodes, &r.Cluster
	wanted, _ := renewal.NewStep(c.Generation, c.Phase) // firstStep has checked it
	r.walksTo, c.Generation, c.Phase, c.AccountKeyIDs = &wanted, step.Generation(), step.Phase(), input.Unknown[[]string]()
	c.CAs.Value, c.CAs.Unknown = map[string]input.Maybe[string]{}, false
	for _, ca := range profile.CAs() {
		c.CAs.Value[string(ca.Name)] = k.trusted(ca.Name, step)
	}
	shared := map[Role]input.Maybe[string]{}
	c.Nodes = make(map[string]Node, len(k.nodes))
	for name, n := range k.nodes {
		if _, done := shared[n.role]; !done {
			shared[n.role] = k.sharedDigest(n, step)
		}
		wanted := k.nodeAt(n, step)
		wanted.Fingerprint = digest(n.digest, shared[n.role])
		c.Nodes[name] = wanted
	}
	if step != wanted {
		c.Pools = poolsTrusting(c.Pools, c.CAs.Value[string(profile.ClusterCA)])
	}
	return r
}

// sharedDigest is of all that the nodes of n's role have in common at a step.
func (k *KeysOnNodes) sharedDigest(n describedNode, step renewal.Step) input.Maybe[string] {
	issuing, early := k.Issuing.Value, time.Duration(-1)
	if issuing.Policy.Early != nil {
		early = *issuing.Policy.Early
	}
	parts := []input.Maybe[string]{{Value: fmt.Sprint(issuing.Algorithm, issuing.Policy.Life, early, n.roots.CAKeys), Unknown: k.Issuing.Unknown}}
	for _, ca := range n.roots.CAs {
		_, signer := k.signer(ca, step)
		parts = append(parts, k.trusted(ca, step), input.Maybe[string]{Value: signer.Certs.Value.PEM(), Unknown: signer.Certs.Unknown || signer.Key.Unknown && n.roots.CAKeys != nil})
	}
	if n.roots.AccountKey {
		given := k.givenTokenKeys()
		older, _ := pki.EncodePublicKeys(given.Older.Value...) // they were read from PEM
		parts = append(parts, input.Maybe[string]{Value: step.String() + older, Unknown: given.Older.Unknown})
		for _, generation := range cluster.TrustedGenerations(step) {
			if key, found := given.ByGeneration[generation]; found {
				parts = append(parts, input.Maybe[string]{Value: node.KeyTail(key.Value), Unknown: key.Unknown})
			}
		}
	}
	return digest(parts...)
}

func (k *KeysOnNodes) givenTokenKeys() change.GivenTokenKeys {
	given := change.GivenTokenKeys{ByGeneration: map[int64]input.Maybe[crypto.PublicKey]{}, Older: k.OlderTokenKeys}
	for generation, key := range k.TokenKeys {
		if given.ByGeneration[generation] = input.Unknown[crypto.PublicKey](); !key.Unknown {
			given.ByGeneration[generation] = input.Known(key.Value.Public())
		}
	}
	return given
}

// nodeAt lacks the Fingerprint.
func (k *KeysOnNodes) nodeAt(n describedNode, step renewal.Step) Node {
	return Node{Role: n.role, Address: n.address, Leaves: n.leaves, Bundle: func() (*bundle.Bundle, error) {
		request := n.request.Value
		request.CACerts, request.CAKeys = map[string]string{}, map[string]string{}
		for _, ca := range n.roots.CAs {
			request.CACerts[string(ca)] = k.trusted(ca, step).Value
		}
		for _, ca := range n.roots.CAKeys {
			_, signer := k.signer(ca, step)
			request.CAKeys[string(ca)] = signer.Key.Value.PEM()
		}
		return bundle.Build(request)
	}}
}

// lacksOldKey ends a refusal about the older generation, which leaves the module at finish.
func lacksOldKey(step renewal.Step) string {
	return fmt.Sprintf(`and the module does not have that key at this step. If the rotation is yet to begin, apply %s first. If the nodes have reached that, go on to phase = "sign"`, step)
}

// poolsTrusting gives the members of pools a step that the module has skipped.
func poolsTrusting(pools map[string]Pool, cas input.Maybe[string]) map[string]Pool {
	changed := map[string]Pool{}
	for name, pool := range pools {
		final := pool.Bundle
		pool.Fingerprint = digest(pool.Fingerprint, cas)
		pool.Bundle = func() (*bundle.Bundle, error) {
			b, err := final()
			if err != nil {
				return nil, err
			}
			certs, err := pki.ParseCAs(cas.Value)
			if err != nil {
				return nil, err
			}
			return b.Trusting(certs)
		}
		changed[name] = pool
	}
	return changed
}

// issuing is nil unless the nodes make their keys.
func (g *goal) issuing() *change.Issuing {
	if g.KeysOnNodes == nil {
		return nil
	}
	issuing := g.KeysOnNodes.Issuing.Value
	issuing.Ends, issuing.Postpones = map[profile.CAName]time.Time{}, g.walksOn() && g.step.BeginsRotation()
	for _, ca := range profile.CAs() {
		if _, signer := g.KeysOnNodes.signer(ca.Name, g.step); signer.Certs.Value != nil {
			issuing.Ends[ca.Name] = pki.Issuer{Certs: signer.Certs.Value}.End()
		}
	}
	return &issuing
}

// checkSigners refuses, long before a renewal is due, a CA that could not sign it.
func (g *goal) checkSigners() error {
	if g.KeysOnNodes == nil {
		return nil
	}
	for _, ca := range g.KeysOnNodes.nodes[g.controlPlanes[0].name].roots.CAKeys {
		if name, signer := g.KeysOnNodes.signer(ca, g.step); !signer.Key.Unknown && signer.Key.Value.IsZero() {
			return input.Blame("cluster", "the control planes hold the key of %s, %s", name, lacksOldKey(g.step))
		}
	}
	for _, ca := range profile.CAs() {
		// After ca_rotation is set back to trust, the module may lack the old key. That matters only if a certificate has to be issued.
		if name, signer := g.KeysOnNodes.signer(ca.Name, *g.walksTo); !signer.canSign() && !g.walksTo.BeginsRotation() {
			return input.Blame("signing_keys", "the rollout signs the nodes' certificates, and does not have the key of %s; give the rollout's signing_keys the entry %q, as the module's has it", name, name.Entry())
		}
	}
	return nil
}
