//go:build nodes

package nodes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
)

// callers are the worst kind of pod: each reads its CA and its token once. It then calls the API
// every second, with failover, and reports to the test, since its log goes when it is evicted.
const callers = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: callers}
spec:
  replicas: 2
  selector: {matchLabels: {app: callers}}
  template:
    metadata: {labels: {app: callers}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {kubernetes.io/hostname: w-1}
      containers:
      - name: caller
        image: %s
        imagePullPolicy: Never
        command:
        - sh
        - -c
        - |
          trap exit TERM
          cd /var/run/secrets/kubernetes.io/serviceaccount
          cat ca.crt >/tmp/ca.crt
          echo "Authorization: Bearer $(cat token)" >/tmp/header
          while sleep 1; do
            outcome=failed
            for server in %s; do
              if curl -sSf -m 10 -o /dev/null --cacert /tmp/ca.crt -H @/tmp/header https://$server:6443/api; then outcome=served; break; fi
            done 2>/tmp/errors
            curl -s -m 10 --data-binary @/tmp/errors http://%s/$outcome
          done
`

const trafficPath = "/api/v1/namespaces/traffic/configmaps"

// traffic is a client with failover that writes and reads, and the callers' reports.
type traffic struct {
	servers []string
	client  atomic.Pointer[http.Client]
	stop    func()

	mutex        sync.Mutex
	acknowledged []string
	podCalls     int
	failures     []string
}

// startTraffic returns once the pods' calls arrive.
func (r *rolled) startTraffic() {
	r.t.Helper()
	tr := &traffic{servers: slices.Sorted(maps.Values(r.controlPlanes))}
	listener, err := new(net.ListenConfig).Listen(r.root.Context(), "tcp", lab.Gateway+":8080")
	fixture.OK(r.t, err)
	reports := &http.Server{Handler: tr, ReadHeaderTimeout: time.Minute}
	go func() { _ = reports.Serve(listener) }()
	ctx, cancel := context.WithCancel(r.root.Context())
	var writer sync.WaitGroup
	tr.stop = func() { cancel(); writer.Wait(); _ = reports.Close() }
	r.root.Cleanup(tr.stop)

	r.kubectl("{apiVersion: v1, kind: Namespace, metadata: {name: traffic}}", "apply", "--filename=-")
	r.kubectl(fmt.Sprintf(callers, lab.ToolsImage, strings.Join(tr.servers, " "), listener.Addr()), "apply", "--filename=-")
	r.eventually("the pods' calls", func() error {
		if _, calls, failures := tr.counts(); calls == 0 {
			return fmt.Errorf("there are none, and these failures: %q", failures)
		}
		return nil
	})
	tr.use(r.module.Admin)
	writer.Go(func() { tr.write(ctx) })
	if r.arguments["keys_on_nodes"] == "true" {
		first := r.node("cp-1")
		writer.Go(func() { tr.follow(ctx, first) })
	}
	r.traffic = tr
}

// use hands the client a new kubeconfig, as a user does after each phase.
func (tr *traffic) use(kubeconfig string) {
	config := fixture.Must(clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig)))
	config.Timeout = 15 * time.Second
	tr.client.Store(fixture.Must(rest.HTTPClientFor(config)))
}

// follow takes each new admin.conf from a control plane, for an apply that goes through several phases.
func (tr *traffic) follow(ctx context.Context, from *lab.Node) {
	for last := ""; ctx.Err() == nil; time.Sleep(3 * time.Second) {
		if read := from.Try("cat /etc/kubernetes/admin.conf"); read.Err() == nil && read.Stdout != last {
			last = read.Stdout
			tr.use(last)
		}
	}
}

func (tr *traffic) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	log, _ := io.ReadAll(request.Body)
	if request.URL.Path != "/served" {
		tr.fail(fmt.Errorf("a pod's call: %s", log))
		return
	}
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	tr.podCalls++
}

func (tr *traffic) fail(err error) {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	tr.failures = append(tr.failures, time.Now().Format(time.TimeOnly)+" "+err.Error())
}

func (tr *traffic) counts() (acknowledged []string, podCalls int, failures []string) {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	return slices.Clone(tr.acknowledged), tr.podCalls, slices.Clone(tr.failures)
}

func (tr *traffic) write(ctx context.Context) {
	for i := 0; ctx.Err() == nil; i++ {
		name := fmt.Sprintf("write-%d-%d", time.Now().Unix(), i)
		err := tr.request(i, http.MethodPost, trafficPath, fmt.Sprintf(`{"metadata": {"name": %q}}`, name))
		if err == nil {
			tr.mutex.Lock()
			tr.acknowledged = append(tr.acknowledged, name)
			tr.mutex.Unlock()
			err = tr.request(i+1, http.MethodGet, trafficPath+"/"+name, "")
		}
		if err != nil {
			tr.fail(err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// request tries each server once. A conflict is a write that an earlier server took without answering.
func (tr *traffic) request(first int, method, path, body string) error {
	var errs []error
	for i := range tr.servers {
		url := "https://" + tr.servers[(first+i)%len(tr.servers)] + ":6443" + path
		request := fixture.Must(http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body)))
		request.Header.Set("Content-Type", "application/json")
		response, err := tr.client.Load().Do(request)
		if err == nil {
			_ = response.Body.Close()
			if response.StatusCode/100 == 2 || response.StatusCode == http.StatusConflict {
				return nil
			}
			err = fmt.Errorf("%s %s: %s", method, url, response.Status)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// provesTraffic ends the traffic, once the pods have been served again. No request may have failed
// on all servers, and no acknowledged write may be lost.
func (r *rolled) provesTraffic() {
	r.t.Helper()
	tr := r.traffic
	_, before, _ := tr.counts()
	r.eventually("more calls of the pods", func() error {
		if _, calls, failures := tr.counts(); calls < before+4 && failures == nil {
			return fmt.Errorf("%d have come", calls-before)
		}
		return nil
	})
	tr.stop()
	r.traffic = nil
	acknowledged, calls, failures := tr.counts()
	r.t.Logf("%d writes were acknowledged and read back, and the pods made %d calls", len(acknowledged), calls)
	fixture.Equal(r.t, "the requests that failed on every server", failures, nil)
	stored := strings.Fields(r.kubectl("", "get", "configmaps", "--namespace=traffic", "--output=jsonpath={.items[*].metadata.name}"))
	if lost := slices.DeleteFunc(slices.Clone(acknowledged), func(name string) bool { return slices.Contains(stored, name) }); len(lost) > 0 || len(acknowledged) == 0 {
		r.t.Errorf("of %d acknowledged writes these are lost: %q", len(acknowledged), lost)
	}
	r.kubectl("", "delete", "deployment", "callers")
}
