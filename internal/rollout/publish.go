package rollout

import (
	"context"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// publish brings the objects in step that joins and upgrades read.
func (r *run) publish(ctx context.Context) error {
	if !r.inCluster() {
		return nil
	}
	// kube-proxy learns its old endpoint from cluster-info, and so comes before it.
	if err := steps(ctx, r.publishKubeadmConfig, r.publishKubeProxy, r.publishClusterInfo, r.publishPoolTokens); err != nil || !r.rotates() {
		return err
	}
	now, err := r.api.Now(ctx)
	if err != nil {
		return err
	}
	return r.updateProgress(ctx, func(p *progress) {
		if p.NodesSince.IsZero() {
			p.NodesSince = now
		}
	})
}

// server is the API's URL for the cluster's objects, or empty to keep theirs.
func (r *run) server() string {
	if r.byPlaybook() {
		return ""
	}
	return "https://" + r.Endpoint.Value
}

// publishKubeadmConfig sets what must agree with the nodes, and leaves the rest to its owner.
func (r *run) publishKubeadmConfig(ctx context.Context) error {
	if r.byPlaybook() {
		return nil
	}
	return r.api.EditKubeadmConfig(ctx, func(config kube.ClusterConfiguration) error {
		config.SetEndpoint(r.Endpoint.Value)
		config.SetCertSANs(r.SANs.Value)
		if err := r.setSignerArgs(config); err != nil || !r.issuers().Managed() {
			return err
		}
		var args []kube.Arg
		for _, flag := range r.issuers().Flags.Value {
			args = append(args, kube.Arg{Name: flag.Name, Value: flag.Value})
		}
		return config.ReplaceArgs(kube.APIServer, kubeadm.IsIssuerFlag, args)
	})
}

// setSignerArgs does for later joins and upgrades what package change does for a manifest. It leaves a signer of the user's.
func (r *run) setSignerArgs(config kube.ClusterConfiguration) error {
	ca := r.layout.CA(profile.ClusterCA)
	value := func(name string) (text string, given bool) {
		if values := config.Arg(kube.ControllerManager, name); len(values) > 0 {
			return values[len(values)-1], true
		}
		return "", false
	}
	cert, _ := value(change.SigningCertFlag)
	key, hasKey := value(change.SigningKeyFlag)
	switch {
	case r.CAKeys && (cert == "" || cert == ca.Cert.Path):
		cert = r.layout.SigningCert.Path
		if hasKey && key == "" {
			key = ca.Key.Path
		}
	case !r.CAKeys && cert == r.layout.SigningCert.Path:
		cert, key, hasKey = "", "", true
	default:
		return nil
	}
	if err := config.SetArg(kube.ControllerManager, change.SigningCertFlag, cert); err != nil || !hasKey {
		return err
	}
	return config.SetArg(kube.ControllerManager, change.SigningKeyFlag, key)
}

func (r *run) publishKubeProxy(ctx context.Context) (err error) {
	r.restartedKubeProxy, err = r.api.PublishKubeProxy(ctx, kube.Proxy{Server: r.server(), Trust: r.clusterTrust()})
	return err
}

func (r *run) awaitKubeProxy(ctx context.Context) error {
	if !r.restartedKubeProxy {
		return nil
	}
	return r.api.AwaitKubeProxy(ctx)
}

func (r *run) publishClusterInfo(ctx context.Context) error {
	return r.api.PublishClusterInfo(ctx, kube.ClusterInfo{Server: r.server(), Trust: r.clusterTrust()})
}

func (r *run) publishPoolTokens(ctx context.Context) error {
	var tokens []map[string]string
	for _, name := range sortedKeys(r.Pools) {
		tokens = append(tokens, r.Pools[name].TokenData)
	}
	return r.api.PublishPoolTokens(ctx, tokens)
}
