package workload

import (
	"cmp"
	"context"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

// Observe reads the cluster page by page, and keeps a few hundred bytes of each pod. It leaves out
// static pods, pods whose grace period is over, and namespaces that are being deleted.
func Observe(ctx context.Context, c *kube.Client) (State, error) {
	state, _, err := observeAll(ctx, c)
	return state, err
}

// references are the objects that pods name, as far as they matter. Each is a set of NAMESPACE/NAME.
type references struct{ tokenSecrets, sharedClaims map[string]bool }

// observer reads pods and their owners.
type observer struct {
	client *kube.Client
	references
}

func observeAll(ctx context.Context, c *kube.Client) (state State, o observer, err error) {
	o.client = c
	if o.references, err = readReferences(ctx, c); err != nil {
		return state, o, err
	}
	workloads, err := o.readPods(ctx, "", "")
	if err != nil {
		return state, o, err
	}
	// Owners are read after their pods, so that no pod is newer than the list of owners.
	controllers := map[string]*Controller{}
	for _, kind := range []string{Deployment, DaemonSet, StatefulSet} {
		err := collectInto(ctx, c, kube.Query{Path: collectionPath(kind, "")}, controllers, func(object controllerObject) (string, *Controller) {
			return object.Metadata.UID, object.read(kind)
		})
		if err != nil {
			return state, o, err
		}
	}
	deleted, err := c.DeletedNamespaces(ctx)
	for _, w := range workloads {
		if w.Controller = controllers[w.UID]; !deleted[w.Namespace] {
			state.Workloads = append(state.Workloads, w)
		}
	}
	return state, o, err
}

func readReferences(ctx context.Context, c *kube.Client) (references, error) {
	refs, tokens := references{map[string]bool{}, map[string]bool{}}, kube.TokenSecrets()
	tokens.MetadataOnly = true
	if err := collectInto(ctx, c, tokens, refs.tokenSecrets, func(o kube.Object) (string, bool) { return o.Metadata.Title(), true }); err != nil {
		return refs, err
	}
	type claim struct {
		Metadata kube.Metadata `json:"metadata"`
		Spec     struct {
			AccessModes []string `json:"accessModes"`
		} `json:"spec"`
	}
	return refs, collectInto(ctx, c, kube.Query{Path: "/api/v1/persistentvolumeclaims"}, refs.sharedClaims, func(o claim) (string, bool) {
		return o.Metadata.Title(), slices.Contains(o.Spec.AccessModes, "ReadWriteMany") || slices.Contains(o.Spec.AccessModes, "ReadOnlyMany")
	})
}

// refresh reads one workload again. If it is gone, it has no pods and wants none.
func (o observer) refresh(ctx context.Context, w Workload) (Workload, error) {
	w.Pods = nil
	labels := ""
	if w.Controller != nil {
		controller, err := o.readController(ctx, w)
		if controller == nil {
			w.Controller = &Controller{}
			return w, err
		}
		w.Controller, labels = controller, controller.Selector
	}
	workloads, err := o.readPods(ctx, w.Namespace, labels)
	if at := slices.IndexFunc(workloads, func(other Workload) bool { return other.UID == w.UID }); at >= 0 {
		w.Pods = workloads[at].Pods
	}
	return w, err
}

// readController returns nil if the workload is gone.
func (o observer) readController(ctx context.Context, w Workload) (*Controller, error) {
	object, found, err := kube.Get[controllerObject](ctx, o.client, w.path())
	if !found || object.Metadata.UID != w.UID {
		return nil, err
	}
	return object.read(w.Kind), nil
}

// readPods groups the pods of a namespace, or of all, by their owners.
func (o observer) readPods(ctx context.Context, namespace, labels string) ([]Workload, error) {
	budgets, err := readBudgets(ctx, o.client, namespace)
	if err != nil {
		return nil, err
	}
	now, err := o.client.Now(ctx)
	if err != nil {
		return nil, err
	}
	type ownedPod struct {
		Pod
		namespace string
		owner     kube.Owner
	}
	query := kube.Query{Path: scoped("/api/v1", namespace, "pods"), Fields: "status.phase!=Succeeded,status.phase!=Failed", Labels: labels}
	pods, err := kube.Collect(ctx, o.client, query, func(object podObject) (ownedPod, bool) {
		m := object.Metadata
		p := ownedPod{object.read(o.references), m.Namespace, cmp.Or(m.Controller(), kube.Owner{Kind: BarePod, Name: m.Name, UID: m.UID})}
		p.Budgets = budgets.covering(m)
		_, static := m.Annotations[mirrorAnnotation]
		// A pod on a machine that is gone, or with a finalizer, stays in the API long after it has ended.
		return p, !static && (m.Deleted.IsZero() || m.Deleted.After(now))
	})
	if err != nil {
		return nil, err
	}
	parents := map[string]kube.Owner{}
	for kind, query := range map[string]kube.Query{
		"ReplicaSet": {Path: collectionPath("ReplicaSet", namespace), Labels: labels, MetadataOnly: true},
		"Job":        {Path: scoped("/apis/batch/v1", namespace, "jobs"), MetadataOnly: true},
	} {
		if !slices.ContainsFunc(pods, func(p ownedPod) bool { return p.owner.Kind == kind }) {
			continue
		}
		if err := collectInto(ctx, o.client, query, parents, func(o kube.Object) (string, kube.Owner) { return o.Metadata.UID, o.Metadata.Controller() }); err != nil {
			return nil, err
		}
	}
	var workloads []Workload
	index := map[kube.Owner]int{}
	for _, p := range pods {
		owner := cmp.Or(parents[p.owner.UID], p.owner)
		key := kube.Owner{Name: p.namespace + "/" + owner.Name, UID: owner.UID}
		if _, seen := index[key]; !seen {
			index[key], workloads = len(workloads), append(workloads, Workload{Namespace: p.namespace, Name: owner.Name, Kind: owner.Kind, UID: owner.UID})
		}
		workloads[index[key]].Pods = append(workloads[index[key]].Pods, p.Pod)
	}
	return workloads, nil
}

// collectInto adds a list's objects to a map, as the keys and values that entry makes of them.
func collectInto[O, V any](ctx context.Context, c *kube.Client, query kube.Query, into map[string]V, entry func(O) (string, V)) error {
	_, err := kube.Collect(ctx, c, query, func(object O) (struct{}, bool) {
		key, value := entry(object)
		into[key] = value // one that a restarted list no longer has does no harm
		return struct{}{}, false
	})
	return err
}
