// Package change decides what one node needs, from what is wanted and what was observed on it.
//
// Decide is a pure function, and steps lists all that it considers. A plan prints the Decision with
// Table, and an apply carries out its Orders. The order of the nodes, and whatever needs the API, is
// left to package rollout.
package change

import (
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// Decision is what one node needs.
type Decision struct {
	// Refusals are all the reasons not to touch it. With any, the rest is not to be carried out.
	Refusals Refusals
	Warnings []string
	Changes  []Change
	// Restarts are the titles of the services that restart.
	Restarts []string
	// ChangedSettings are the titles of those Changes that come from the module's settings.
	ChangedSettings []string

	// Preconditions must pass on the node before any node changes.
	Preconditions []node.Check
	// Issues are credentials that Sign adds to the Orders.
	Issues []Issue
	// TokenKeyWrites are added by Sign too. Kept has the certificates, by path, that stay with a key of the node's own.
	TokenKeyWrites []TokenKeyWrite
	Kept           map[string]pki.Certificates
	// Orders can be carried out only if Wanted had its Bundle.
	Orders node.Orders

	// Deferred says that part of the change has to wait for the other control planes. Decide again once they have all been updated.
	Deferred bool
	// Recheck says that only a new observation can show that the orders had their effect.
	Recheck bool
	// Unproven says that the node did not work before, so that the orders cannot insist that it works afterwards.
	Unproven bool
	// RemovesCAKeys says that the cluster's signer is turned off here, and ReplacesClusterCA that ca.crt changes.
	RemovesCAKeys, ReplacesClusterCA bool
	// StaleRecord says that the node's record of its bundle has to be written, even if nothing changes.
	StaleRecord bool

	wrongMachine bool
}

// WrongMachine is the refusals if they say that the machine is not the node's, and otherwise nil.
func (d Decision) WrongMachine() Refusals {
	if !d.wrongMachine {
		return nil
	}
	return d.Refusals
}

// Change is one thing that changes on a node, in a user's words.
type Change struct{ What, Why string }

// Idle reports whether the node is as it is wanted.
func (d Decision) Idle() bool { return len(d.Changes) == 0 }

// Touches reports whether a service gets a file, and so may be restarted.
func (d Decision) Touches(component layout.Component) bool { return d.Orders.Actions[component] != 0 }

// draft is a Decision in the making.
type draft struct {
	Wanted
	Decision
	s *node.State
	// places are the layout's, by path.
	places map[string]File
	// replaced holds the files whose content changes, with the flags by which the layout expects them to be read.
	replaced map[string][]layout.Flag
	// servers are those that kubeconfigs are switched to.
	servers []string
	// manifests are the edited ones, and kubeletFlags the flags that the kubelet gets in place of those named in kubeletNames.
	manifests    map[layout.Component]*node.Manifest
	kubeletFlags node.Flags
	kubeletNames []string
	// kubeletConfig is the text of the kubelet's configuration, if that is edited.
	kubeletConfig string
	// keepsKubeletConf says that the kubelet goes on with a certificate that it renews itself.
	keepsKubeletConf bool
}

// steps is the whole policy, in order. The refusals come first.
func steps() []func(*draft) {
	return []func(*draft){
		(*draft).checkOpenSSL,
		(*draft).checkClock,
		(*draft).checkCAs,
		(*draft).checkStrayKeys,
		(*draft).checkTokenKeys,
		(*draft).checkNames,
		(*draft).checkPort,
		(*draft).checkReaders,
		(*draft).checkAllowedClients,

		(*draft).decideKubeletClient,
		(*draft).writeFiles,
		(*draft).decideKubeletServer,
		(*draft).decideSettings,
		(*draft).decideSigner,
		(*draft).decideIssuers,
		(*draft).removeFiles,
		(*draft).followInstallersFiles,
		(*draft).followAdminCopies,
		(*draft).removeBackups,
	}
}

// Decide compares a node with what is wanted of it.
func Decide(w Wanted, s *node.State) Decision {
	d := newDraft(w, s)
	if d.checkMachine(); len(d.Refusals) > 0 {
		d.wrongMachine = true
		return d.Decision // nothing else that was observed is about the right machine
	}
	for _, step := range steps() {
		step(d)
	}
	if w.Peers.NameBehind && w.Role == layout.ControlPlane && len(d.servers) > 0 && len(d.Refusals) == 0 {
		return d.onlyAPINames()
	}
	d.writeSettings()
	d.orderRestarts()
	d.orderChecks()
	d.record()
	d.listKept()
	_, d.ReplacesClusterCA = d.replaced[w.Layout.CA(profile.ClusterCA).Cert.Path]
	return d.Decision
}

func newDraft(w Wanted, s *node.State) *draft {
	d := &draft{Wanted: w, s: s, places: placesOf(w.Layout), replaced: map[string][]layout.Flag{}, manifests: map[layout.Component]*node.Manifest{}}
	d.Orders = node.Orders{Expected: map[string]string{}, Actions: map[layout.Component]node.Action{}, Arguments: map[layout.Component][]string{}}
	d.compareOwnFiles()
	return d
}

// partial ends a decision that brings only some of the node's files, and leaves the others to a later one.
func (d *draft) partial() Decision {
	d.keepsKubeletConf = true
	d.writeSettings()
	d.orderRestarts()
	d.orderChecks()
	d.Orders.Record = node.Record{Paths: d.delivered(), Delivered: d.delivered()}
	for _, write := range d.TokenKeyWrites {
		d.Orders.Record.Paths = input.Set(append(d.Orders.Record.Paths, write.Path))
	}
	return d.Decision
}

func (d *draft) change(what, why string) {
	if change := (Change{what, why}); !slices.Contains(d.Changes, change) {
		d.Changes = append(d.Changes, change)
	}
}

func (d *draft) warn(format string, args ...any) {
	d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...))
}

// refuse is for what no user can overrule.
func (d *draft) refuse(format string, args ...any) {
	d.refuseUnlessAccepted(Refusal{Cause: fmt.Sprintf(format, args...)})
}

// refuseUnlessAccepted reports whether the user has overruled it.
func (d *draft) refuseUnlessAccepted(r Refusal) (accepted bool) {
	if r.ID != "" && d.Accept.Allows(r.ID) {
		return true
	}
	if !slices.ContainsFunc(d.Refusals, func(other Refusal) bool { return other.Cause == r.Cause && other.ID == r.ID }) {
		d.Refusals = append(d.Refusals, r)
	}
	return false
}

func (d *draft) record() {
	if d.Bundle == nil {
		return
	}
	record := &d.Orders.Record
	record.Fingerprint, record.Delivered, record.Signers = d.Bundle.Fingerprint(), d.delivered(), node.Signers(d.Bundle)
	for _, file := range d.Files {
		record.Paths = append(record.Paths, file.Path)
	}
	recorded, _ := d.s.Recorded()
	d.StaleRecord = d.StaleRecord || d.s.Fingerprint() != record.Fingerprint || !slices.Equal(input.Set(recorded), input.Set(slices.Concat(record.Paths, record.Retained)))
}
