package workload_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

// fate is what becomes of an app's new pods.
type fate int

const (
	starts fate = iota
	neverReady
	// noRoom schedules one only while the app has fewer than two others.
	noRoom
)

// kubelet plays the scheduler and the only node. It is alone in making pods ready and in ending them,
// and looks at all pods in between, so it sees every dip.
type kubelet struct {
	client *kube.Client

	mutex sync.Mutex
	// The maps are by NAMESPACE/APP, from the label app.
	fates       map[string]fate
	fewestReady map[string]int
	made        map[string]int
	// mostBusy is the most apps that had a pod starting at once.
	mostBusy int
	// seen counts the rounds in which each pod was there.
	seen map[string]int
}

type livePod struct {
	Metadata kube.Metadata
	Spec     struct{ NodeName string }
	Status   struct{ Conditions kube.Conditions }
}

func (p livePod) app() string { return p.Metadata.Namespace + "/" + p.Metadata.Labels["app"] }
func (p livePod) ready() bool { return p.Status.Conditions.Ready() && p.Metadata.Deleted.IsZero() }

func startKubelet(t *testing.T, cluster *kubetest.Cluster) *kubelet {
	t.Helper()
	k := &kubelet{client: cluster.Client(), fates: map[string]fate{}, seen: map[string]int{}}
	k.reset()
	cluster.Create("/api/v1/nodes", "{metadata: {name: w-1}}")
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for round := 0; t.Context().Err() == nil; round++ {
			if round%20 == 0 {
				k.send(t.Context(), "PATCH", "/api/v1/nodes/w-1/status", fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":%q}]}}`, time.Now().Format(time.RFC3339)))
			}
			k.sync(t.Context())
			time.Sleep(150 * time.Millisecond)
		}
	})
	return k
}

// send leaves what fails to the next round.
func (k *kubelet) send(ctx context.Context, method, path, body string) {
	contentType := map[string]string{"PATCH": kube.MergePatch, "POST": kube.JSON, "DELETE": kube.JSON}[method]
	_, _ = k.client.Do(ctx, kube.Request{Method: method, Path: path, Body: body, ContentType: contentType})
}

func (k *kubelet) sync(ctx context.Context) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	pods, err := kube.List[livePod](ctx, k.client, kube.Query{Path: "/api/v1/pods"})
	if err != nil {
		return
	}
	ready, placed, busy := map[string]int{}, map[string]int{}, map[string]bool{}
	for _, p := range pods {
		if p.ready() {
			ready[p.app()]++
		} else if p.Metadata.Deleted.IsZero() {
			busy[p.app()] = true
		}
		if p.Spec.NodeName != "" {
			placed[p.app()]++
		}
	}
	for app := range k.fewestReady {
		k.fewestReady[app] = min(k.fewestReady[app], ready[app])
	}
	k.mostBusy = max(k.mostBusy, len(busy))
	for _, p := range pods {
		m, app := p.Metadata, p.app()
		path := "/api/v1/namespaces/" + m.Namespace + "/pods/" + m.Name
		if k.seen[m.UID]++; k.seen[m.UID] == 1 {
			k.made[app]++
		}
		switch {
		case !m.Deleted.IsZero():
			k.send(ctx, "DELETE", path, fmt.Sprintf(`{"gracePeriodSeconds":0,"preconditions":{"uid":%q}}`, m.UID))
		case p.Spec.NodeName == "" && (k.fates[app] != noRoom || placed[app] < 2):
			placed[app]++
			k.send(ctx, "POST", path+"/binding", fmt.Sprintf(`{"metadata":{"name":%q},"target":{"name":"w-1"}}`, m.Name))
		case p.Spec.NodeName != "" && !p.ready() && k.fates[app] != neverReady && k.seen[m.UID] > 2:
			k.send(ctx, "PATCH", path+"/status", `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
		}
	}
}

func (k *kubelet) setFate(app string, f fate) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.fates[app] = f
}

// reset begins the counts anew, for these apps.
func (k *kubelet) reset(apps ...string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.fewestReady, k.made, k.mostBusy = map[string]int{}, map[string]int{}, 0
	for _, app := range apps {
		k.fewestReady[app] = 100
	}
}

// record is what an app went through.
type record struct{ FewestReady, NewPods int }

func (k *kubelet) records(ctx context.Context) (records map[string]record, mostBusy int) {
	k.sync(ctx)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	records = map[string]record{}
	for app := range k.fewestReady {
		records[app] = record{k.fewestReady[app], k.made[app]}
	}
	return records, k.mostBusy
}
