// Package rollout brings a running cluster to what is wanted, node by node: it observes, decides,
// applies and proves.
//
// Fill a Rollout. Plan compares it with the last apply, and opens no connection. Preview observes the
// nodes and says what each would get, and Apply does it; apply.go is the runbook. What one node needs is
// decided by package change, and what runs there is package node's. This package has the order, the gates
// and the waiting.
//
// Every step can be run again, and learns what is left to do from the nodes and the cluster.
// State only saves connecting to nodes that need nothing, and lets a plan refuse a phase.
package rollout

import (
	"context"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Rollout is what is wanted, and what the last apply left.
type Rollout struct {
	Cluster Cluster
	Options Options
	Prior   State
	// Now is when the plan is made. It matters only with keys on nodes, whose renewals it finds due.
	Now time.Time

	// walksTo is the wanted step, where Cluster has been set to one on the way there. followsAtOnce says that the one before has just ended.
	walksTo       *renewal.Step
	followsAtOnce bool
}

// Role is a kind of node.
type Role = layout.Role

// The roles that a rollout serves.
const (
	EtcdNode     = layout.EtcdNode
	ControlPlane = layout.ControlPlane
	Worker       = layout.Worker
)

// Texts is a map of which a plan may not know some values, or even the keys.
type Texts = input.Maybe[map[string]input.Maybe[string]]

// KnownTexts wraps a map that is wholly known.
func KnownTexts(values map[string]string) Texts {
	texts := map[string]input.Maybe[string]{}
	for key, value := range values {
		texts[key] = input.Known(value)
	}
	return input.Known(texts)
}

// Cluster is what the nodes and the cluster should hold. Apply takes no unknown value.
type Cluster struct {
	// Generation and Phase are the step of the CAs' rotation.
	Generation int64
	Phase      string
	// Endpoint is the API's host and port, and SANs are its further names.
	Endpoint input.Maybe[string]
	SANs     input.Maybe[[]string]
	// APIPort is where each API server listens, or zero if the module does not say.
	APIPort input.Maybe[int]
	// CAs maps each CA's name to the trusted certificates in PEM, the signer first.
	CAs Texts
	// AccountKeyIDs identify the trusted service-account keys, the signer first.
	AccountKeyIDs input.Maybe[[]string]
	// CAKeys says that control planes get the CAs' keys, and IssueOnNode that they get no leaves.
	CAKeys, IssueOnNode bool
	// ExternalEtcd says that control planes run no etcd. Its members are nodes of the role
	// EtcdNode, or else on hosts that a rollout knows nothing of.
	ExternalEtcd bool
	// Layout names the installer. Empty is kubeadm.
	Layout string
	// IssuerFlags are the API servers' about their tokens' issuers, as NAME=VALUE. None leaves them alone.
	IssuerFlags input.Maybe[[]string]
	// Settings are what the module names for the components and the Nodes. Nil leaves them alone.
	Settings input.Maybe[kubeadm.Settings]
	// FirstBoot holds the inputs that only a new machine takes: format, platform, base_config.NAME for a node or a pool, and addresses.NAME for a node's first.
	FirstBoot Texts
	// InitNode may found the cluster. It is empty once the cluster exists, or else the nodes make their keys.
	InitNode string
	Nodes    map[string]Node
	Pools    map[string]Pool
	// KeysOnNodes is nil unless the nodes make their keys.
	KeysOnNodes *KeysOnNodes
}

// Node is a named node.
type Node struct {
	Role Role
	// Address is the first of its own addresses, if it has any.
	Address     input.Maybe[string]
	Fingerprint input.Maybe[string]
	// Bundle holds secrets. It is called only once the fingerprint is known, and for a worker anew in each
	// stage, so that only one batch's are in memory.
	Bundle func() (*bundle.Bundle, error)
	// Credentials tell a plan, by profile, what changes on a control plane or an etcd host while the fingerprint is unknown.
	Credentials map[string]change.Planned
	// Leaves are the credentials whose keys it makes itself, and which its bundle so lacks.
	Leaves []change.Leaf
}

// Pool is a group of workers that share their files.
type Pool struct {
	Fingerprint input.Maybe[string]
	Bundle      func() (*bundle.Bundle, error)
	// TokenData is the content of the Secret of its bootstrap token. Only Apply reads it.
	TokenData map[string]string
}

// Options say how to go about it. Zero values stand for the defaults.
type Options struct {
	// Addresses say where to reach nodes, if not at their own.
	Addresses Texts
	// PoolAddresses list each pool's members, which are named "POOL/ADDRESS".
	PoolAddresses input.Maybe[map[string]input.Maybe[[]string]]
	// Triggers hold any text for a node or a pool. A change says that its machine is a new one.
	Triggers Texts
	// Bootstrap has nodes that have not joined do so.
	Bootstrap bool
	// Workloads is restart, wait or ignore.
	Workloads input.Maybe[string]
	// Accept lists the refusals that the user overrules.
	Accept      []string
	MaxParallel int
	// Timeout limits each script on a node, and each wait.
	Timeout     time.Duration
	DetectDrift bool
	Hardening
}

// Env is the world outside.
type Env struct {
	Transport Transport
	Now       func() time.Time
	// Sleep returns ctx's error if that ends first. Nil really sleeps.
	Sleep func(ctx context.Context, d time.Duration) error
	// Progress may be nil. It is called concurrently, and with no node for steps in the cluster.
	Progress func(node, message string)
}
