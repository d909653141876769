package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/revocation"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// Hardening comes after the nodes' own turns, so that it holds up no renewal. Each part works out from the control
// planes what is left to do. The state only says whether there is a reason to look.

// Hardening is the rollout's arguments of that sort. A nil pointer is one that is unset.
type Hardening struct {
	Revocation     input.Maybe[*revocation.Wanted]
	Encryption     input.Maybe[*encryption.Wanted]
	VerifyKubelets input.Maybe[bool]
}

// Hardened holds a digest of each as it was last brought about, or unfinished, or nothing.
type Hardened struct {
	Revocation string `json:"revocation,omitempty"`
	Encryption string `json:"encryption,omitempty"`
	Kubelets   string `json:"kubelets,omitempty"`
}

func (h Hardening) hasUnknowns() bool {
	return h.Revocation.Unknown || h.Encryption.Unknown || h.VerifyKubelets.Unknown
}

// hardens reports whether the hardening arguments call for a look at the control planes.
func (g *goal) hardens() bool {
	return g.revocationChanges() || g.encryptionChanges() || g.kubeletsChange() || g.VerifyKubelets.Value && len(toVisit(g.workers)) > 0
}

// hardenedPath is the path of one of hardening's files. They are beside the certificates, whose folder every API server mounts.
func (g *goal) hardenedPath(name string) string {
	return g.layout.PKIDir + "/" + node.HardeningPrefix + name
}

func (m *machine) apiServer() *node.Service { return m.state.Service(layout.APIServer) }

// apiFlag is as the manifest has it, from which the next process starts.
func (m *machine) apiFlag(name string) string {
	if manifest := m.apiServer().Manifest; manifest != nil {
		return node.ParseFlags(manifest.Words()).Last(name)
	}
	return m.apiServer().Flag(name)
}

// anyAPIServerHas reports whether one's flag has a value.
func (r *run) anyAPIServerHas(flag, value string) bool {
	return slices.ContainsFunc(r.joinedControlPlanes(), func(m *machine) bool { return m.apiFlag(flag) == value })
}

// hardenedFlags are those that the module's settings must leave alone.
func (r *run) hardenedFlags() (flags []string) {
	if r.revokes() {
		flags = append(flags, change.AuthorizationModeFlag, change.AuthorizationFileFlag)
	}
	if r.encrypts() {
		flags = append(flags, change.EncryptionFileFlag, change.EncryptionReloadFlag)
	}
	if r.VerifyKubelets.Value {
		flags = append(flags, change.KubeletCAFlag)
	}
	return flags
}

// checkHardening makes hardening's refusals before any node is touched, and notes for the plan what it will do.
func (r *run) checkHardening(ctx context.Context) error {
	if r.Hardening.hasUnknowns() {
		r.hardeningNotes = append(r.hardeningNotes, "What revocation, secrets_encryption or verify_kubelets need is known at apply. The API servers may restart, one at a time.")
	}
	if !r.hardens() || len(r.joinedControlPlanes()) == 0 {
		return nil
	}
	return joinRefusals(r.checkRevocation(ctx), r.checkEncryption(ctx), r.checkKubelets(ctx))
}

// harden is the runbook's step.
func (r *run) harden(ctx context.Context) error {
	return steps(ctx, r.revoke, r.encrypt, r.verifyKubelets, r.supplyControlPlanes)
}

// hardeningTargets are all the cluster's API servers, as they are now. One that the rollout does not reach would be left behind.
func (r *run) hardeningTargets(ctx context.Context, argument string) ([]*machine, error) {
	if err := oneByOne(r.controlPlanes, func(m *machine) error { return m.lookErr }); err != nil && !r.previewing {
		return nil, err
	}
	targets := r.joinedControlPlanes()
	if err := allAtOnce(filter(targets, func(m *machine) bool { return m.outdated }), func(m *machine) error { return r.observe(ctx, m) }); err != nil || !r.api.Answers(ctx) {
		return targets, err
	}
	objects, err := r.api.Nodes(ctx)
	others := filter(objects, func(object kube.Node) bool {
		_, isControlPlane := object.Labels[kubeadm.ControlPlaneTaint().Key]
		return isControlPlane && r.Nodes[object.Name].Role != ControlPlane && !r.accept.Allows(change.NodeKind.Of(object.Name)) &&
			(object.Ready || !slices.Contains(r.forgotten(), object.Name))
	})
	return targets, cmp.Or(err, refuseNodes(others, "is a control plane, whose API server would not follow "+argument, "add it to control_planes, or delete the Node if its machine is gone").Err())
}

// hardenAll carries out one step on every API server: side by side unless one restarts. It returns once each passes the step's proof.
func (r *run) hardenAll(ctx context.Context, targets []*machine, step func(*machine) change.Hardening) error {
	size := len(targets)
	if len(r.restartedBy(targets, step)) > 0 {
		size = 1
	}
	err := inBatches(targets, size, func(m *machine) error {
		if size == 1 && len(r.restartedBy([]*machine{m}, step)) > 0 {
			if err := r.checkOtherAPIServers(ctx, m); err != nil {
				return err
			}
		}
		return r.carryOutPart(ctx, m, step(m).Decide)
	})
	if err != nil {
		return err
	}
	return allAtOnce(targets, func(m *machine) error {
		if m.outdated {
			if err := r.observe(ctx, m); err != nil {
				return err
			}
		}
		h := step(m)
		return r.clock.Until(ctx, r.patience(), func() error {
			err := r.followUp(ctx, m, m.state, h.Proof)
			if at := slices.IndexFunc(h.Proof, func(check node.Check) bool { return !m.state.Passes(check) }); err == nil && at >= 0 {
				return poll.NotYet("kube-apiserver: %s (%s), so %s goes no further; look at its log", h.Proof[at].Fault, m.state.Explain(h.Proof[at]), h.What)
			}
			return err
		})
	})
}

// checkOtherAPIServers refuses to restart one while no other serves, unless it is the only one or is down itself.
func (r *run) checkOtherAPIServers(ctx context.Context, m *machine) error {
	serves := func(server *machine) bool { return r.isHealthy(ctx, server, layout.APIServer) }
	others := filter(r.joinedControlPlanes(), func(other *machine) bool { return other != m })
	if len(others) == 0 || slices.ContainsFunc(others, serves) || !serves(m) {
		return nil
	}
	return fmt.Errorf("its API server has to restart, and is the only one that serves; bring back that on %s", input.List(names(others)))
}

func (r *run) restartedBy(targets []*machine, step func(*machine) change.Hardening) []*machine {
	return filter(targets, func(m *machine) bool {
		return len(step(m).Decide(change.Wanted{Cluster: r.cluster, Role: m.role, Layout: m.state.Layout}, m.state).Restarts) > 0
	})
}

// noteHardening adds a paragraph to a plan.
func (r *run) noteHardening(text string, restarted []*machine) {
	switch {
	case len(restarted) == 0:
		text += " Nothing restarts for that."
	case len(r.controlPlanes) == 1 && r.previewing:
		r.warn("The only API server restarts, on %s, so expect a short outage of the API. Pods keep running.", restarted[0].name)
		fallthrough
	default:
		text += fmt.Sprintf(" For that kube-apiserver restarts on %s, one at a time.", input.List(names(restarted)))
	}
	r.hardeningNotes = append(r.hardeningNotes, text)
}

// publishFlags writes the flags into kubeadm-config, for later joins and upgrades. Every control plane must have their files by now.
func (r *run) publishFlags(ctx context.Context, flags map[string]string) error {
	if r.byPlaybook() {
		for _, name := range sortedKeys(flags) {
			if flags[name] != "" {
				r.warn("%s would take --%s off the API servers again; add `%[2]s: %q` to its kube_kubeadm_apiserver_extra_args.", r.layout.Running.Playbook, name, flags[name])
			}
		}
		return nil
	}
	return r.api.EditKubeadmConfig(ctx, func(config kube.ClusterConfiguration) (err error) {
		for _, name := range sortedKeys(flags) {
			err = cmp.Or(err, config.SetArg(kube.APIServer, name, filter([]string{flags[name]}, func(value string) bool { return value != "" })...))
		}
		return err
	})
}

func (r *run) supplyControlPlanes(ctx context.Context) error {
	return oneByOne(observed(r.controlPlanes), func(m *machine) error { return r.supply(ctx, m) })
}

// supply copies to a control plane the files that kubeadm-config has its API server start with, and that no bundle brings.
func (r *run) supply(ctx context.Context, m *machine) error {
	r.mutex.Lock()
	donors := filter(r.joinedControlPlanes(), func(other *machine) bool { return other != m })
	sources, own := states(donors), m.state
	r.mutex.Unlock()
	var files []userdata.File
	for _, path := range []string{r.hardenedPath(webhookFile), r.hardenedPath(authorizationFile), r.hardenedPath(encryptionFile), revocationRecord, encryptionRecord} {
		at := slices.IndexFunc(sources, func(s *node.State) bool { return s.Has(path) })
		if at < 0 || r.previewing || own.Has(path) && (own.Joined(m.role) || own.Files[path].Digest == sources[at].Files[path].Digest) {
			continue
		}
		content, err := r.readSecret(ctx, donors[at], path)
		if err != nil {
			return donors[at].blame(err)
		}
		files = append(files, userdata.File{Path: path, Content: content, Mode: layout.SecretMode})
	}
	if files == nil {
		return nil
	}
	w, err := r.wanted(m, change.Cluster{Named: r.cluster.Named})
	if err == nil {
		err = change.WrongMachine(w, own).Err()
	}
	if err == nil {
		_, err = r.ask(ctx, m, "writing its API server's files", node.PutScript(files))
	}
	if err != nil {
		return err
	}
	return r.observe(ctx, m)
}

// readSecret is empty for a file that is missing.
func (r *run) readSecret(ctx context.Context, m *machine, path string) (string, error) {
	answer, err := r.ask(ctx, m, "reading "+path, node.SecretScript(path))
	if err != nil {
		return "", err
	}
	return node.ParseSecret(answer)
}
