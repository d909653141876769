package rollout_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

const (
	pkiDir        = "/etc/kubernetes/pki/"
	adminConf     = "/etc/kubernetes/admin.conf"
	kubeletConf   = "/etc/kubernetes/kubelet.conf"
	schedulerConf = "/etc/kubernetes/scheduler.conf"

	day = 24 * time.Hour
)

// world is a configuration, a state and the machines that they are about.
type world struct {
	t *testing.T
	*fakecluster.Cluster
	module
	options  rollout.Options
	triggers map[string]string
	// members are the addresses in the pool "general" that the rollout is told of.
	members []string
	state   rollout.State
}

// emptyWorld has the machines cp-1… and w-1…, with nothing on them.
func emptyWorld(t *testing.T, controlPlanes, workers int) *world {
	w := &world{t: t, Cluster: fakecluster.New(t), triggers: map[string]string{}, options: rollout.Options{Timeout: 3 * time.Minute}}
	w.module = newModule(w.Now)
	w.add(w.settings.ControlPlanes, "cp", "10.0.0.", controlPlanes)
	w.add(w.settings.Workers, "w", "10.0.1.", workers)
	return w
}

func (w *world) add(group map[string]cluster.Addresses, prefix, network string, count int) {
	for i := range count {
		name, address := fmt.Sprint(prefix, "-", i+1), fmt.Sprint(network, i+1)
		group[name] = cluster.Addresses{input.Known(address)}
		w.Machine(name, address)
	}
}

// boot has every machine boot from its user-data. The first control plane founds the cluster.
func (w *world) boot() *world {
	w.t.Helper()
	files := w.kubeadmFiles(fixture.Must(cluster.New(w.settings)))
	w.Founding = asJSON(files.Cluster)
	for _, group := range []map[string]cluster.Addresses{w.settings.EtcdNodes, w.settings.ControlPlanes, w.settings.Workers} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			w.Nodes[name].Boot(w.userData(name))
		}
	}
	w.Advance(time.Minute)
	w.Events()
	return w
}

// settle is boot and a first apply.
func (w *world) settle() *world {
	w.t.Helper()
	w.boot().apply()
	w.Events()
	return w
}

// settled is a running cluster whose control planes have no CA key, after a first apply.
func settled(t *testing.T, controlPlanes, workers int) *world {
	t.Helper()
	return emptyWorld(t, controlPlanes, workers).settle()
}

// withPool has the pool "general", and so CA keys on the control planes.
func (w *world) withPool() *world {
	w.settings.DeliverCAKeys, w.pools["general"] = true, token.NewBootstrap()
	return w
}

// scaleUp boots a member of the pool, of which the rollout is not told.
func (w *world) scaleUp(address string) *fakecluster.Node {
	w.t.Helper()
	n := w.Machine("general/"+address, address)
	n.Boot(w.userData("general"))
	return n
}

// byKubeadm is a cluster that plain kubeadm made, and a module with its roots that has not been
// applied. config goes on a ClusterConfiguration.
func byKubeadm(t *testing.T, controlPlanes, workers int, config string) *world {
	t.Helper()
	w := emptyWorld(t, controlPlanes, workers)
	first := w.Nodes["cp-1"]
	first.KubeadmInit("kind: ClusterConfiguration\ncontrolPlaneEndpoint: api.example.com:6443\n" + config)
	for _, name := range slices.Sorted(maps.Keys(w.Nodes))[1:] {
		if strings.HasPrefix(name, "cp") {
			w.Nodes[name].KubeadmJoinControlPlane(first)
		} else {
			w.Nodes[name].KubeadmJoin()
		}
	}
	cas := fixture.Cluster{}
	for ca, stem := range map[profile.CAName]string{profile.ClusterCA: "ca", profile.EtcdCA: "etcd/ca", profile.FrontProxyCA: "front-proxy-ca"} {
		cas[ca] = pki.Pair{Certs: fixture.Must(pki.ParseCAs(first.Read(pkiDir + stem + ".crt"))), Key: fixture.Must(pki.ParseKey(first.Read(pkiDir + stem + ".key")))}
	}
	w.generations[0], w.settings.DeliverCAKeys = roots{cas, fixture.Must(pki.ParseKey(first.Read(pkiDir + "sa.key")))}, true
	w.Advance(day)
	w.Events()
	return w
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (w *world) rollout() rollout.Rollout {
	r := rollout.Rollout{Cluster: w.output(), Options: w.options, Prior: w.state, Now: w.Now()}
	r.Options.Triggers = rollout.KnownTexts(w.triggers)
	if w.members != nil {
		r.Options.PoolAddresses.Value = map[string]input.Maybe[[]string]{"general": input.Known(w.members)}
	}
	return r
}

func (w *world) plan() rollout.Plan {
	w.t.Helper()
	plan, err := w.rollout().Plan()
	fixture.OK(w.t, err)
	return plan
}

// preview must succeed, and change nothing.
func (w *world) preview() rollout.Plan {
	w.t.Helper()
	return w.previewOf(w.rollout())
}

func (w *world) previewOf(r rollout.Rollout) rollout.Plan {
	w.t.Helper()
	w.Events()
	before := w.files()
	plan, err := r.Preview(w.t.Context(), w.Env())
	fixture.OK(w.t, err)
	fixture.Equal(w.t, "the changes of a plan", w.changes(), nil)
	fixture.SameSecrets(w.t, "the files after a plan", w.files(), before)
	return plan
}

// try applies, and keeps the state as Terraform would: through JSON.
func (w *world) try(ctx context.Context) (warnings string, err error) {
	outcome, err := w.rollout().Apply(ctx, w.Env())
	w.state = rollout.State{Inventory: outcome.State.Inventory}
	fixture.OK(w.t, json.Unmarshal(fixture.Must(json.Marshal(outcome.State)), &w.state))
	w.Advance(time.Minute)
	if len(w.Members) >= 3 {
		fixture.Equal(w.t, "the restarts that cost etcd its quorum", w.QuorumsLost, 0)
	}
	return strings.Join(outcome.Warnings, "\n"), err
}

// apply must succeed, bring every named node its files, leave the cluster working, and leave nothing to do.
func (w *world) apply() (warnings string) {
	w.t.Helper()
	warnings, err := w.try(w.t.Context())
	fixture.OK(w.t, err)
	checkIdle(w.t, w.plan())
	fixture.OK(w.t, w.Works())
	for name, wanted := range w.output().Nodes {
		n := w.Nodes[name]
		for _, file := range fixture.Must(wanted.Bundle()).Files {
			// A kubelet may keep a certificate of its own.
			if file.Path != kubeletConf || !strings.Contains(n.Read(kubeletConf), fakecluster.KubeletClientPair) {
				fixture.SameSecret(w.t, file.Path+" on "+name, n.Read(file.Path), file.Content)
			}
		}
	}
	return warnings
}

func checkIdle(t *testing.T, plan rollout.Plan) {
	t.Helper()
	if !plan.Idle() || plan.Summary != "" || plan.Warnings != nil {
		t.Fatalf("the plan is %+v, want an idle one that says nothing", plan)
	}
}

func (w *world) fails(phrases ...string) string {
	w.t.Helper()
	_, err := w.try(w.t.Context())
	fixture.Refused(w.t, err, phrases...)
	return err.Error()
}

// failsUntouched asserts that an apply fails, and changes neither a node nor an object.
func (w *world) failsUntouched(phrases ...string) string {
	w.t.Helper()
	w.Events()
	before := w.files()
	said := w.fails(phrases...)
	fixture.Equal(w.t, "the changes", w.changes(), nil)
	fixture.SameSecrets(w.t, "the files after a refusal", w.files(), before)
	return said
}

// isRefused asserts that the plan refuses too.
func (w *world) isRefused(phrases ...string) string {
	w.t.Helper()
	_, err := w.rollout().Preview(w.t.Context(), w.Env())
	fixture.Refused(w.t, err, phrases...)
	return w.failsUntouched(phrases...)
}

func (w *world) rotate(steps ...int) {
	w.t.Helper()
	for _, w.step = range steps {
		w.apply()
	}
	w.Events()
}

// files has what components read, by node and path.
func (w *world) files() map[string]string { return w.Files("/etc", "/var/lib/kubelet") }

// changes is Events without the scripts that only look.
func (w *world) changes() (changes []string) {
	for _, event := range w.Events() {
		if name, _, _ := strings.Cut(event, " "); !slices.Contains([]string{"observe", "probe", "lease", "etcd", "api"}, name) {
			changes = append(changes, event)
		}
	}
	return changes
}

func (w *world) restarts() []string { return fakecluster.Only(w.Events(), "restart") }

// joins is changes, but only the joins and what happens to etcd's members.
func (w *world) joins() []string {
	return slices.DeleteFunc(w.Events(), func(event string) bool {
		return !strings.HasPrefix(event, "join") && !strings.Contains(event, "-member ")
	})
}

// before calls do ahead of each script of a name on a node, or on any if node is empty.
func (w *world) before(script, node string, do func() error) {
	w.Intercept = func(n *fakecluster.Node, s fakecluster.Script) (*rollout.Result, error) {
		if s.Name != script || node != "" && n.Name != node {
			return nil, nil
		}
		return nil, do()
	}
}

// rejects has a component on a node exit, with a line in its log, unless a file there is as it is now.
func (w *world) rejects(node, component, path, log string) (mend func()) {
	n := w.Nodes[node]
	good := n.Read(path)
	n.Fault = func(name string) string {
		if name != component || n.Read(path) == good {
			return ""
		}
		return log
	}
	return func() { n.Fault = nil }
}

// stop keeps a component on a node from running.
func (w *world) stop(node, component string) (mend func()) {
	n := w.Nodes[node]
	n.Fault = func(name string) string { return map[string]string{component: "the disk has failed"}[name] }
	n.Restart(component)
	w.QuorumsLost = 0
	return func() { n.Fault = nil; n.Restart(component) }
}

// rebuild gives a node a new, empty machine, and does not tell the rollout.
func (w *world) rebuild(name string) *fakecluster.Node { return w.Machine(name, w.Nodes[name].Address) }

// replace is rebuild with a new trigger.
func (w *world) replace(names ...string) {
	for _, name := range names {
		w.triggers[name] = w.rebuild(name).Root
	}
}
