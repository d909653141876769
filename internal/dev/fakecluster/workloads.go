package fakecluster

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Workload is some pods and what owns them.
type Workload struct {
	// Kind is the owner's, or empty for a bare pod. A Deployment, DaemonSet or StatefulSet replaces
	// its pods when its template changes.
	Kind, Name string
	// Namespace is default, and Replicas 1, unless set.
	Namespace string
	Replicas  int
	// Startup is how long new pods take to be ready. Three quarters of the old ones serve until then.
	Startup time.Duration
	// Tokenless pods have no token, and EmptyDir ones have data to lose.
	Tokenless, EmptyDir bool
	// Restarts counts how often its pods were replaced.
	Restarts int

	template  string
	changedAt time.Time
	pods      []string
}

// restarting reports whether its template has changed and its new pods are not ready yet.
func (w *Workload) restarting() bool { return !w.changedAt.IsZero() }

func (w *Workload) path(kind, name string) string {
	return fmt.Sprintf("/apis/apps/v1/namespaces/%s/%ss/%s", w.Namespace, strings.ToLower(kind), name)
}

func (w *Workload) hasTemplate() bool {
	return w.Kind == "Deployment" || w.Kind == "DaemonSet" || w.Kind == "StatefulSet"
}

func (w *Workload) volumes() string {
	var volumes []string
	if !w.Tokenless {
		volumes = append(volumes, `{"name": "kube-api-access", "projected": {"sources": [{"serviceAccountToken": {}}]}}`)
	}
	if w.EmptyDir {
		volumes = append(volumes, `{"name": "data", "emptyDir": {}}`)
	}
	return "[" + strings.Join(volumes, ",") + "]"
}

// Deploy makes a workload whose pods are ready.
func (c *Cluster) Deploy(w Workload) *Workload {
	w.Namespace, w.Replicas = cmp.Or(w.Namespace, "default"), cmp.Or(w.Replicas, 1)
	if w.hasTemplate() {
		strategy := map[string]string{
			"Deployment":  `"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}`,
			"DaemonSet":   `"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}`,
			"StatefulSet": `"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}`,
		}[w.Kind]
		c.Put(w.path(w.Kind, w.Name), fmt.Sprintf(`{"spec": {"replicas": %d, %s, "selector": {"matchLabels": {"app": %q}}, "template": {"metadata": {"labels": {"app": %[3]q}}}}}`, w.Replicas, strategy, w.Name))
	}
	c.workloads = append(c.workloads, &w)
	c.ReplacePods(&w)
	w.Restarts = 0
	c.updateWorkloads()
	return &w
}

// ReplacePods gives a workload new pods at once, as when someone deletes them.
func (c *Cluster) ReplacePods(w *Workload) {
	for _, path := range w.pods {
		c.Delete(path)
	}
	object := c.objects[w.path(w.Kind, w.Name)]
	w.pods, w.template, w.changedAt = nil, object.Text("spec", "template"), time.Time{}
	w.Restarts++
	ownedBy := func(kind, name, uid string) string {
		group := map[bool]string{true: "apps/v1", false: "batch/v1"}[w.hasTemplate()]
		return fmt.Sprintf(`[{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q, "controller": true}]`, group, kind, name, uid)
	}
	owners, revision := ownedBy(w.Kind, w.Name, cmp.Or(object.Text("metadata", "uid"), w.Name)), fmt.Sprint(w.Name, "-", c.next())
	switch w.Kind {
	case "":
		owners = "[]"
	case "Deployment":
		set := w.path("ReplicaSet", revision)
		c.Put(set, fmt.Sprintf(`{"metadata": {"ownerReferences": %s, "labels": {"app": %q}}}`, owners, w.Name))
		owners = ownedBy("ReplicaSet", revision, c.objects[set].Text("metadata", "uid"))
	}
	for i := range w.Replicas {
		path := pathOf("pods", w.Namespace+"/"+map[bool]string{true: w.Name, false: fmt.Sprint(revision, "-", i)}[w.Kind == ""])
		c.Put(path, fmt.Sprintf(`{"metadata": {"ownerReferences": %s, "labels": {"app": %q}, "annotations": %s}, "spec": {"nodeName": "any", "volumes": %s},
			"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`,
			owners, w.Name, cmp.Or(object.Text("spec", "template", "metadata", "annotations"), "{}"), w.volumes()))
		w.pods = append(w.pods, path)
	}
}

// evict has the pod's owner make another under the same name, which is ready at once.
func (c *Cluster) evict(pod string) Response {
	if c.objects[pod] == nil {
		return status(http.StatusNotFound, "the pod was not found")
	}
	c.note("evict", pod)
	c.Patch(pod, fmt.Sprintf(`{"metadata": {"uid": %q, "creationTimestamp": %q}}`, c.newUID(), c.Now().Format(time.RFC3339)))
	return Response{http.StatusCreated, "{}"}
}

func (c *Cluster) updateWorkloads() {
	for _, w := range c.workloads {
		object := c.objects[w.path(w.Kind, w.Name)]
		if object == nil {
			continue
		}
		if object.Text("spec", "template") != w.template && !w.restarting() {
			w.changedAt = c.Now()
		}
		if w.restarting() && !c.Now().Before(w.changedAt.Add(w.Startup)) {
			c.ReplacePods(w)
		}
		updated, available, current := w.Replicas, w.Replicas, "new"
		if w.restarting() {
			updated, available, current = 0, w.Replicas-w.Replicas/4, "old"
		}
		c.Patch(w.path(w.Kind, w.Name), fmt.Sprintf(`{"status": {
			"observedGeneration": %s, "currentRevision": %q, "updateRevision": "new", "updatedReplicas": %d, "updatedNumberScheduled": %[3]d,
			"replicas": %d, "readyReplicas": %d, "availableReplicas": %[5]d,
			"desiredNumberScheduled": %[4]d, "currentNumberScheduled": %[4]d, "numberReady": %[5]d, "numberAvailable": %[5]d
		}}`, object.Text("metadata", "generation"), current, updated, w.Replicas, available))
	}
}
