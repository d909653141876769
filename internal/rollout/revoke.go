package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/revocation"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// The files of revocation.
const (
	authorizationFile = "authorization.yaml"
	webhookFile       = "revoked.kubeconfig"
	revocationRecord  = node.RecordDir + "/revoked"
)

func (g *goal) revocationDigest() input.Maybe[string] {
	if wanted, known := g.Revocation.Get(); known && wanted != nil {
		return input.Known(wanted.Witness())
	}
	return input.Maybe[string]{Unknown: g.Revocation.Unknown}
}

// departed are the named nodes that have left the module since the last apply.
func (g *goal) departed() []string {
	if g.revocationDigest() == input.Known("") {
		return nil
	}
	return filter(g.forgotten(), func(name string) bool { return !strings.Contains(name, "/") })
}

// mayReturn reports whether a node is new to the state, and so may have the name of one that has left.
func (g *goal) mayReturn() bool {
	return g.Revocation.Value != nil && slices.ContainsFunc(g.machines(), func(m *machine) bool { _, recorded := g.prior.Nodes[m.name]; return !recorded && !m.inPool })
}

func (g *goal) revocationChanges() bool {
	return input.MayDiffer(g.revocationDigest(), g.prior.Hardened.Revocation) || len(g.departed()) > 0 || g.mayReturn()
}

// revokes reports whether revocation is wanted, or is still in force.
func (r *run) revokes() bool {
	return r.Revocation.Value != nil || r.anyAPIServerHas(change.AuthorizationFileFlag, r.hardenedPath(authorizationFile))
}

// logins are the certificates with which a node's kubelet has been seen, or is about to log in, each with its end.
func (r *run) logins(m *machine, w change.Wanted) map[string]int64 {
	logins, all := map[string]int64{}, []pki.Certificates{m.held[node.KubeletKubeconfig], w.CertificatesAt(node.KubeletKubeconfig)}
	maps.Copy(logins, r.prior.Nodes[m.name].Logins)
	for _, certs := range append(all, m.state.Certificates(node.KubeletKubeconfig), m.state.Certificates(m.state.KubeletFile(node.KubeletClientLink))) {
		if certs != nil {
			logins[revocation.Fingerprint(certs[0])] = certs[0].NotAfter.Unix()
		}
	}
	maps.DeleteFunc(logins, func(_ string, end int64) bool { return end < r.env.Now().Unix() })
	return logins
}

// revocationRecord is the control planes', with the nodes that leave or return in this apply.
func (r *run) revocationRecord() revocation.Record {
	var texts, trusted []string
	for _, m := range r.joinedControlPlanes() {
		texts = append(texts, m.state.Files[revocationRecord].Public)
		for _, ca := range slices.Concat(m.state.Trust(profile.ClusterCA), r.clusterTrust()) {
			trusted = append(trusted, change.KeyID(ca.PublicKey))
		}
	}
	record := revocation.ParseRecords(texts)
	for _, name := range r.departed() {
		record.Leave(name, trusted, sortedKeys(r.prior.Nodes[name].Logins))
	}
	record.Forget(trusted)
	for name, left := range record.Nodes {
		left.Returned = r.cluster.Named[name]
		record.Nodes[name] = left
	}
	return record
}

// revocationPlan is what the API servers should have.
type revocationPlan struct {
	record revocation.Record
	// all is nil if revocation is to end.
	all   *revocation.Wanted
	flags map[string]string
}

func (r *run) planRevocation(targets []*machine) (plan revocationPlan, refusals change.Refusals) {
	plan.record = r.revocationRecord()
	path := r.hardenedPath(authorizationFile)
	for _, m := range targets {
		file, modes := m.apiFlag(change.AuthorizationFileFlag), slices.Collect(input.SplitList(m.apiFlag(change.AuthorizationModeFlag)))
		switch {
		case file == path:
		case file != "" || slices.Contains(modes, "Webhook") || slices.Contains(modes, "ABAC"):
			refusals = append(refusals, change.Refusal{Node: m.title(), Cause: "its API server has an authorization file or webhook of its own, which revocation would replace; refuse the users in that file or webhook, or rotate the CAs"})
		case modes != nil:
			plan.record.Modes = modes
		}
	}
	if plan.record.Modes == nil {
		plan.record.Modes = []string{"Node", "RBAC"}
	}
	if r.Revocation.Value == nil {
		plan.flags = map[string]string{change.AuthorizationFileFlag: "", change.AuthorizationModeFlag: strings.Join(plan.record.Modes, ",")}
		return plan, nil
	}
	plan.all, plan.flags = new(r.Revocation.Value.With(plan.record)), map[string]string{change.AuthorizationFileFlag: path, change.AuthorizationModeFlag: ""}
	old := filter(targets, func(m *machine) bool { return m.apiServer().Minor() < revocation.FirstMinorWithCertificates })
	if len(old) > 0 && len(r.Revocation.Value.Certificates) > 0 {
		refusals = append(refusals, change.Refusal{Cause: change.OnNodes(names(old), "its API server's image is not tagged 1.32 or later, and an earlier one cannot tell one certificate from another; put the user's name into users")})
	}
	for _, name := range sortedKeys(plan.record.Nodes) {
		if left := plan.record.Nodes[name]; left.Returned && (len(old) > 0 || len(left.Certificates) == 0) {
			refusals = append(refusals, change.Refusal{Node: name, Cause: "a node of this name has left and is revoked, and the API servers could not tell its certificates from the new node's; give the new one another name, or rotate the CAs first"})
		}
	}
	return plan, append(refusals, r.checkLockouts(*r.Revocation.Value)...)
}

// checkLockouts refuses to revoke what a node logs in with, now or after this apply.
func (r *run) checkLockouts(wanted revocation.Wanted) (refusals change.Refusals) {
	for _, m := range r.machines() {
		if slices.Contains(wanted.Users, revocation.UserOf(m.name)) {
			refusals = append(refusals, change.Refusal{Node: m.title(), Cause: "revocation.users would lock it out; take it out of the module instead, which revokes it"})
		}
		if m.state == nil {
			continue
		}
		w, _ := r.wanted(m, r.cluster) // its own decision reports that
		for _, slot := range m.state.Layout.Slots {
			path := slot.File.Path
			if path == node.KubeletKubeconfig {
				path = m.state.KubeletCredential()
			}
			for _, certs := range []pki.Certificates{m.state.Certificates(path), w.CertificatesAt(path)} {
				if certs != nil && pki.Allows(certs[0], pki.Client) && (slices.Contains(wanted.Certificates, revocation.Fingerprint(certs[0])) ||
					slices.Contains(wanted.Users, certs[0].Subject.CommonName) && certs[0].Subject.CommonName != revocation.UserOf(m.name)) {
					refusals = append(refusals, change.Refusal{Node: m.title(), Cause: "revocation names the credential in " + path + ", which it still uses; renew that in one apply, and revoke the old certificate in the next"})
					break
				}
			}
		}
	}
	return refusals
}

func (r *run) revocationStep(plan revocationPlan) func(*machine) change.Hardening {
	path, webhook := r.hardenedPath(authorizationFile), r.hardenedPath(webhookFile)
	return func(m *machine) change.Hardening {
		h := change.Hardening{Change: change.Change{What: "revocation", Why: "its list changes"}, Flags: plan.flags}
		if plan.all == nil {
			h.Why, h.Removals = "it ends", []string{path, webhook, revocationRecord}
			return h
		}
		h.Files = []userdata.File{
			{Path: webhook, Content: revocation.Kubeconfig, Mode: layout.SecretMode},
			{Path: path, Content: plan.all.File(plan.record.Modes, webhook, m.apiServer().Minor()), Mode: layout.SecretMode},
			{Path: revocationRecord, Content: plan.record.Text(), Mode: layout.SecretMode},
		}
		h.Proof = []node.Check{m.state.AnswerCheck("/api", "Impersonate-User: "+plan.all.Witness(), revocation.Refusal, "it does not refuse what is revoked")}
		return h
	}
}

func (r *run) checkRevocation(ctx context.Context) error {
	if !r.revocationChanges() || r.Revocation.Unknown || !r.revokes() {
		return nil
	}
	targets, err := r.hardeningTargets(ctx, "revocation")
	// Only the workers themselves can say which certificates they use.
	if wanted := r.Revocation.Value; err == nil && wanted != nil && len(wanted.Certificates) > 0 && r.revocationDigest().Value != r.prior.Hardened.Revocation {
		err = r.observeAll(ctx, r.workers, r.MaxParallel, false)
	}
	if err != nil {
		return err
	}
	plan, refusals := r.planRevocation(targets)
	restarted := r.restartedBy(targets, r.revocationStep(plan))
	if plan.all == nil {
		r.noteHardening("Revocation ends: every user, certificate and node on its list works again.", restarted)
		return nil
	}
	text := fmt.Sprintf("Revocation: the API servers refuse the users and nodes [%s], and %d certificates.", input.Some(plan.all.Users, 20), len(plan.all.Certificates))
	r.noteHardening(text, restarted)
	for _, name := range r.departed() {
		if r.prior.Nodes[name].Names != nil {
			r.warn("%s leaves with keys that no list can revoke: a control plane has the service-account key, and both control planes and etcd hosts have certificates for etcd. Only a rotation makes those worthless.", name)
		}
	}
	for _, name := range r.newReturners(plan.record) {
		if r.CAKeys {
			r.warn("An earlier node was called %s too. Its known certificates stay revoked, but not one that its kubelet got from the cluster after the rollout's last visit. If that machine is in other hands, use another name.", name)
		}
	}
	return refusals.Err()
}

// newReturners are the names of nodes that have left, and that come back with this apply.
func (r *run) newReturners(record revocation.Record) []string {
	return filter(sortedKeys(record.Nodes), func(name string) bool {
		_, recorded := r.prior.Nodes[name]
		return record.Nodes[name].Returned && !recorded
	})
}

// revokeForNewNodes comes before a node joins under a name that is revoked.
func (r *run) revokeForNewNodes(ctx context.Context) error {
	if !r.mayReturn() || len(r.newReturners(r.revocationRecord())) == 0 || !r.api.Answers(ctx) {
		return nil
	}
	return r.revoke(ctx)
}

func (r *run) revoke(ctx context.Context) error {
	if r.revokes() && (r.revocationChanges() || len(toVisit(r.controlPlanes)) > 0) {
		r.state.Hardened.Revocation = unfinished
		targets, err := r.hardeningTargets(ctx, "revocation")
		if err != nil {
			return err
		}
		plan, refusals := r.planRevocation(targets)
		published := maps.Clone(plan.flags)
		if published[change.AuthorizationModeFlag] == "Node,RBAC" {
			published[change.AuthorizationModeFlag] = "" // kubeadm's own
		}
		order := []func(context.Context) error{
			func(ctx context.Context) error { return r.hardenAll(ctx, targets, r.revocationStep(plan)) },
			func(ctx context.Context) error { return r.publishFlags(ctx, published) },
		}
		// No control plane may join with a flag whose file is gone.
		if plan.all == nil {
			slices.Reverse(order)
		}
		if err := cmp.Or(refusals.Err(), ctx.Err()); err != nil {
			return err
		}
		if err := steps(ctx, order...); err != nil {
			return err
		}
	}
	r.state.Hardened.Revocation = r.revocationDigest().Value
	for _, name := range r.departed() {
		r.forget(name)
	}
	return nil
}
