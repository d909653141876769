package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// The files of secrets_encryption. The record has the flags that the API server had before, as JSON.
const (
	encryptionFile   = "encryption.yaml"
	encryptionRecord = node.RecordDir + "/encryption"
)

// firstMinorWithHash is the release of Kubernetes from which an API server's metrics say which file it has loaded. An earlier one is restarted.
const firstMinorWithHash = 34

func (g *goal) encryptionDigest() input.Maybe[string] {
	wanted, known := g.Encryption.Get()
	if !known || wanted == nil {
		return input.Maybe[string]{Unknown: !known}
	}
	retain := -1
	if wanted.Retain != nil {
		retain = *wanted.Retain
	}
	return digest(input.Known(fmt.Sprint(wanted.Key, wanted.Resources, retain)))
}

func (g *goal) encryptionChanges() bool {
	return input.MayDiffer(g.encryptionDigest(), g.prior.Hardened.Encryption)
}

// encrypts reports whether encryption is wanted, or is still in force.
func (r *run) encrypts() bool {
	return r.Encryption.Value != nil || r.anyAPIServerHas(change.EncryptionFileFlag, r.hardenedPath(encryptionFile))
}

// othersRunEtcd says that the rollout cannot know of all that reads this etcd, or of its backups.
func (g *goal) othersRunEtcd() bool { return g.ExternalEtcd && len(g.etcdNodes) == 0 }

// encryptionRun is the plan, and what each API server has.
type encryptionRun struct {
	encryption.Plan
	targets []*machine
	files   map[*machine]encryption.Config
	// before are the flags that the API servers had before we came.
	before    map[string]string
	resources map[string]kube.Resource
}

// planEncryption reads the API servers' files, and so their keys.
func (r *run) planEncryption(ctx context.Context) (*encryptionRun, error) {
	targets, err := r.hardeningTargets(ctx, "secrets_encryption")
	if err != nil {
		return nil, err
	}
	e := &encryptionRun{targets: targets, files: map[*machine]encryption.Config{}, before: map[string]string{change.EncryptionFileFlag: "", change.EncryptionReloadFlag: ""}}
	var inUse, left []encryption.Config
	ours := r.hardenedPath(encryptionFile)
	err = oneByOne(targets, func(m *machine) (err error) {
		named := m.apiFlag(change.EncryptionFileFlag)
		if named != "" {
			if e.files[m], err = r.readEncryption(ctx, m, m.apiServer().HostPath(named)); err != nil {
				return err
			}
		}
		inUse = append(inUse, e.files[m])
		switch {
		case named == ours:
			_ = json.Unmarshal([]byte(m.state.Files[encryptionRecord].Public), &e.before) // without a record there were none
			return nil
		case named != "":
			e.before = map[string]string{change.EncryptionFileFlag: named, change.EncryptionReloadFlag: m.apiFlag(change.EncryptionReloadFlag)}
		}
		// An earlier file of ours has keys for old snapshots, and for all that is under them if someone took the flag away.
		if m.state.Has(ours) {
			var earlier encryption.Config
			earlier, err = r.readEncryption(ctx, m, ours)
			left = append(left, earlier)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	wanted := *cmp.Or(r.Encryption.Value, &encryption.Wanted{})
	if r.othersRunEtcd() && wanted.Retain != nil {
		wanted.Retain = nil
		r.warn("With etcd_endpoints no key of secrets_encryption is ever removed, whatever retain says.")
	}
	if e.Plan, err = encryption.NewPlan(wanted, slices.Concat(inUse, left)); err != nil {
		return nil, refuse("secrets_encryption: %v", err)
	}
	return e, nil
}

func (r *run) readEncryption(ctx context.Context, m *machine, path string) (encryption.Config, error) {
	text, err := r.readSecret(ctx, m, path)
	if err != nil {
		return encryption.Config{}, err
	}
	config, err := encryption.Parse(text)
	if err != nil {
		return config, refuse("%s: %v; mend it, or copy it from another control plane", path, err)
	}
	return config, nil
}

// findResources refuses one that is wanted and that the cluster lacks. One that was wanted earlier may be gone.
func (r *run) findResources(ctx context.Context, e *encryptionRun) error {
	e.resources = map[string]kube.Resource{}
	for _, name := range e.Resources() {
		switch resource, found, err := r.api.FindResource(ctx, name); {
		case err != nil:
			return err
		case found:
			e.resources[name] = resource
		case r.Encryption.Value != nil && slices.Contains(r.Encryption.Value.Resources, name):
			return refuse("secrets_encryption.resources: the cluster has no resource %s; write its plural and its group as `kubectl api-resources -o name` does", input.Quote(name))
		}
	}
	return nil
}

func (r *run) encryptionStep(e *encryptionRun, stage encryption.Stage) func(*machine) change.Hardening {
	path := r.hardenedPath(encryptionFile)
	record, _ := json.Marshal(e.before) // it holds only texts
	return func(m *machine) change.Hardening {
		text := e.At(stage, e.files[m]).Text()
		h := change.Hardening{
			Change: change.Change{What: "secrets_encryption", Why: "its keys change"},
			Files:  []userdata.File{{Path: path, Content: text, Mode: layout.SecretMode}, {Path: encryptionRecord, Content: string(record), Mode: layout.SecretMode}},
			Flags:  map[string]string{change.EncryptionFileFlag: path, change.EncryptionReloadFlag: ""},
		}
		if h.Restarts = m.apiServer().Minor() < firstMinorWithHash; h.Restarts {
			h.Proof = []node.Check{m.state.AdminCheck()}
			return h
		}
		h.Flags[change.EncryptionReloadFlag] = "true"
		h.Proof = []node.Check{m.state.AnswerCheck("/metrics", "", `hash="sha256:`+node.Digest(text)+`"`, "it has not loaded "+path)}
		return h
	}
}

func (r *run) checkEncryption(ctx context.Context) error {
	if !r.encryptionChanges() || r.Encryption.Unknown || !r.encrypts() {
		return nil
	}
	e, err := r.planEncryption(ctx)
	if err == nil && r.api.Answers(ctx) {
		err = r.findResources(ctx, e)
	}
	if err != nil {
		return err
	}
	var parts []string
	for _, name := range e.Resources() {
		parts = append(parts, fmt.Sprintf("%s under %s", name, e.Writer(name)))
	}
	restarted := r.restartedBy(e.targets, r.encryptionStep(e, encryption.Pruned))
	if r.Encryption.Value == nil && !r.othersRunEtcd() {
		restarted = e.targets
	}
	r.noteHardening("Encryption: etcd will hold all "+strings.ReplaceAll(strings.Join(parts, ", and all "), "under plain", "in plain")+
		". Every API server first learns to read that, then writes it, and then each object is written again.", restarted)
	return nil
}

// encrypt goes in the one order in which no server ever meets an object that it cannot read.
func (r *run) encrypt(ctx context.Context) error {
	if !r.encrypts() || !r.encryptionChanges() && len(toVisit(r.controlPlanes)) == 0 {
		r.state.Hardened.Encryption = r.encryptionDigest().Value
		return nil
	}
	r.state.Hardened.Encryption = unfinished
	e, err := r.planEncryption(ctx)
	if err != nil {
		return err
	}
	stage := func(stage encryption.Stage) func(context.Context) error {
		return func(ctx context.Context) error { return r.hardenAll(ctx, e.targets, r.encryptionStep(e, stage)) }
	}
	err = steps(ctx,
		func(ctx context.Context) error { return r.findResources(ctx, e) },
		stage(encryption.Readable),
		func(ctx context.Context) error {
			return r.publishFlags(ctx, r.encryptionStep(e, encryption.Readable)(e.targets[0]).Flags)
		},
		stage(encryption.Writing),
		func(ctx context.Context) error { return r.rewriteAll(ctx, e) },
		stage(encryption.Pruned),
		func(ctx context.Context) error { return r.endEncryption(ctx, e) },
	)
	if err == nil {
		r.state.Hardened.Encryption = r.encryptionDigest().Value
	}
	return err
}

// endEncryption gives the API servers their own flags back once nothing is under a key of ours. The file stays, for old snapshots.
func (r *run) endEncryption(ctx context.Context, e *encryptionRun) error {
	if r.Encryption.Value != nil || r.othersRunEtcd() {
		return nil
	}
	for _, m := range e.targets {
		own := e.before[change.EncryptionFileFlag]
		if own == "" {
			break
		}
		config, err := r.readEncryption(ctx, m, m.apiServer().HostPath(own))
		if err != nil || slices.ContainsFunc(e.Resources(), func(name string) bool { return config.Keys(name)[0] != e.Writer(name) }) {
			r.warn("The API servers go on reading %s, since %s on %s no longer has the cluster's own keys.", r.hardenedPath(encryptionFile), own, m.name)
			return ctx.Err()
		}
	}
	if err := r.publishFlags(ctx, e.before); err != nil {
		return err
	}
	return r.hardenAll(ctx, e.targets, func(m *machine) change.Hardening {
		return change.Hardening{Change: change.Change{What: "secrets_encryption", Why: "it ends"}, Flags: e.before, Proof: []node.Check{m.state.AdminCheck()}}
	})
}
