package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

const (
	systemPodsPath = "/api/v1/namespaces/" + SystemNamespace + "/pods"
	// steadyTime is how long a new kube-proxy must run. It has no probe, and so is ready until it exits.
	steadyTime = 10 * time.Second
)

type proxyPod struct {
	Metadata Metadata `json:"metadata"`
	Status   struct {
		Conditions Conditions `json:"conditions"`
		Containers []struct {
			Restarts int `json:"restartCount"`
			State    struct {
				Terminated *struct{} `json:"terminated"`
			} `json:"state"`
		} `json:"containerStatuses"`
	} `json:"status"`
}

func (p proxyPod) hasExited() bool {
	for _, container := range p.Status.Containers {
		if container.Restarts > 0 || container.State.Terminated != nil {
			return true
		}
	}
	return false
}

// ProveKubeProxy follows a restart by PublishKubeProxy. It fails as soon as a new pod exits, and if
// none gets ready. Once one runs steadily it only warns of the rest, since a Node that is down holds a DaemonSet up for ever.
func (c *Client) ProveKubeProxy(ctx context.Context) error {
	set, found, err := Get[daemonSet](ctx, c, kubeProxyPath)
	if err != nil || !found || set.Status.Desired == 0 {
		return err
	}
	var (
		restart    = set.Spec.Template.Metadata.Annotations[kubeProxyRestart]
		readySince time.Time
		unfinished error
	)
	err = c.Clock.Until(ctx, max(min(c.Timeout, shortWait), 2*steadyTime), func() error {
		unfinished = nil
		pods, err := Collect(ctx, c, Query{Path: systemPodsPath, Labels: set.selector()}, func(p proxyPod) (proxyPod, bool) {
			return p, p.Metadata.Annotations[kubeProxyRestart] == restart
		})
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(pods, proxyPod.hasExited); at >= 0 {
			return fmt.Errorf("its pod %s has exited, and its log ends:\n%s", pods[at].Metadata.Name, c.logOf(ctx, pods[at].Metadata.Name))
		}
		if !slices.ContainsFunc(pods, func(p proxyPod) bool { return p.Status.Conditions.Ready() }) {
			readySince = time.Time{}
			return poll.NotYet("no new pod of it has got ready; look at `kubectl -n kube-system describe daemonset kube-proxy`, and for a Node that is down")
		}
		if readySince.IsZero() {
			readySince = c.Clock.Now()
		}
		if unfinished = c.CheckKubeProxy(ctx); unfinished == nil && c.Clock.Now().Sub(readySince) < steadyTime {
			unfinished = poll.NotYet("its pods have only just started")
		}
		return unfinished
	})
	if err != nil && unfinished != nil && ctx.Err() == nil {
		c.warnOfKubeProxy(unfinished)
		return nil
	}
	return err
}

func (s daemonSet) selector() string {
	var pairs []string
	for key, value := range s.Spec.Template.Metadata.Labels {
		pairs = append(pairs, key+"="+value)
	}
	return strings.Join(input.Set(pairs), ",")
}

// logOf is indented, and says so if there is none to be had.
func (c *Client) logOf(ctx context.Context, pod string) string {
	impatient := &Client{Servers: c.Servers, Clock: c.Clock, Timeout: c.Timeout}
	for _, query := range []string{"&previous=true", ""} {
		answer, err := impatient.Do(ctx, Request{Method: "GET", Path: systemPodsPath + "/" + pod + "/log?tailLines=20&limitBytes=8000" + query})
		if log := strings.TrimSpace(input.Redact(answer.Body)); err == nil && log != "" {
			return "  " + strings.ReplaceAll(log, "\n", "\n  ")
		}
	}
	return "  (it could not be read)"
}
