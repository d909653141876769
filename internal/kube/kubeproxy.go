package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

const (
	kubeProxyName = "kube-proxy"
	kubeProxyPath = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
	// kubeProxyRestart goes on kube-proxy's ConfigMap with a change, and from there to its pods, so
	// that an apply which ends between the two leaves the restart to the next.
	kubeProxyRestart = "k8spki/restart"
	// shortWait is above the time in which a kubelet or an API server takes up a change.
	shortWait = 2 * time.Minute
)

// Proxy is what kube-proxy should run with.
type Proxy struct {
	// Server is the API's URL. Empty keeps the present one.
	Server string
	Trust  pki.Certificates
	// Edit changes its KubeProxyConfiguration, and may be nil.
	Edit func(*yamldoc.Document) error
}

type daemonSet struct {
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Template Object `json:"template"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Desired            int   `json:"desiredNumberScheduled"`
		Updated            int   `json:"updatedNumberScheduled"`
		Available          int   `json:"numberAvailable"`
	} `json:"status"`
}

// PublishKubeProxy restarts kube-proxy for a new endpoint or setting, and if the CA that it read has
// expired. It learns the old endpoint and CA from cluster-info, so call it before PublishClusterInfo.
// The pace is the DaemonSet's, whose pods may be on nodes that come later; AwaitKubeProxy follows it.
func (c *Client) PublishKubeProxy(ctx context.Context, want Proxy) (restarted bool, err error) {
	old, err := c.ClusterInfo(ctx)
	if err != nil {
		return false, err
	}
	expired := len(old.Trust) > 0 && c.Clock.Now().After(old.Trust[0].NotAfter)
	var restart string
	err = c.EditConfigMap(ctx, SystemNamespace, kubeProxyName, func(m *ConfigMap) error {
		before := maps.Clone(m.Data)
		// Any other server is the user's choice, such as a balancer on each node.
		if config := m.Data["kubeconfig.conf"]; want.Server != "" && old.Server != "" && old.Server != want.Server && serverLine.value(config) == old.Server {
			m.Data["kubeconfig.conf"] = serverLine.set(config, want.Server)
		}
		if want.Edit != nil {
			if err := m.editDocument("config.conf", want.Edit); err != nil {
				return err
			}
		}
		if expired || !maps.Equal(before, m.Data) {
			m.Metadata.Annotations[kubeProxyRestart] = fmt.Sprintf("%.16x", sha256.Sum256([]byte(toJSON(m.Data)+want.Trust.PEM())))
		}
		restart = m.Metadata.Annotations[kubeProxyRestart]
		return nil
	})
	if err != nil || restart == "" {
		return false, err
	}
	if expired {
		c.Warnf("The cluster's CA had expired. Pods that read it before then cannot reach the API until they restart; only kube-proxy was restarted.")
		if err := c.AwaitRootCAs(ctx, want.Trust); err != nil {
			return false, err
		}
	}
	pods, found, err := Get[daemonSet](ctx, c, kubeProxyPath)
	if !found || pods.Spec.Template.Metadata.Annotations[kubeProxyRestart] == restart {
		return false, err
	}
	c.Progressf("restarting kube-proxy")
	template := toJSON(Object{Metadata{Annotations: map[string]string{kubeProxyRestart: restart}}})
	_, err = c.Patch(ctx, kubeProxyPath, `{"spec":{"template":`+template+`}}`)
	return err == nil, err
}

// CheckKubeProxy returns poll.NotYet unless all of kube-proxy's pods are new and available.
func (c *Client) CheckKubeProxy(ctx context.Context) error {
	pods, _, err := Get[daemonSet](ctx, c, kubeProxyPath)
	if s := pods.Status; err == nil && (s.ObservedGeneration < pods.Metadata.Generation || min(s.Updated, s.Available) < s.Desired) {
		return poll.NotYet("%d of its %d pods are new, and %d are available", s.Updated, s.Desired, s.Available)
	}
	return err
}

// AwaitKubeProxy only warns, since a Node that is down holds a DaemonSet up for ever.
func (c *Client) AwaitKubeProxy(ctx context.Context) error {
	err := c.Clock.Until(ctx, min(c.Timeout, shortWait), func() error { return c.CheckKubeProxy(ctx) })
	if err != nil && ctx.Err() == nil {
		c.warnOfKubeProxy(err)
	}
	return ctx.Err()
}

func (c *Client) warnOfKubeProxy(unfinished error) {
	c.Warnf("kube-proxy is still restarting: %v. Follow it with `kubectl -n kube-system rollout status daemonset/kube-proxy`.", unfinished)
}

// KubeProxyServer is the URL at which kube-proxy reaches the API, or empty.
func (c *Client) KubeProxyServer(ctx context.Context) (string, error) {
	m, _, err := c.ReadConfigMap(ctx, SystemNamespace, kubeProxyName)
	return serverLine.value(m.Data["kubeconfig.conf"]), err
}
