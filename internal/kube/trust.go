package kube

import (
	"context"
	"crypto/x509"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// RootCAConfigMap is the ConfigMap in each namespace from which pods get the cluster's CAs.
const RootCAConfigMap = "kube-root-ca.crt"

// AwaitRootCAs waits for the leading controller manager to hand the CAs to every namespace.
func (c *Client) AwaitRootCAs(ctx context.Context, trust pki.Certificates) error {
	c.Progressf("waiting for %s in every namespace", RootCAConfigMap)
	return c.Clock.Until(ctx, c.Timeout, func() error {
		behind, err := Collect(ctx, c, Query{Path: "/api/v1/configmaps", Fields: "metadata.name=" + RootCAConfigMap}, func(m ConfigMap) (string, bool) {
			return m.Metadata.Namespace, !isTrust(m.Data["ca.crt"], trust)
		})
		if err != nil || behind == nil {
			return err
		}
		deleted, err := c.DeletedNamespaces(ctx)
		if behind = slices.DeleteFunc(behind, func(namespace string) bool { return deleted[namespace] }); err != nil || len(behind) == 0 {
			return err
		}
		return poll.NotYet("the ConfigMap %s does not hold the trusted CAs in the namespaces %s; see that a controller manager runs, with --root-ca-file naming pki/ca.crt", RootCAConfigMap, input.Some(behind, 10))
	})
}

func isTrust(text string, trust pki.Certificates) bool {
	certs, _ := pki.ParseCertificates(text)
	return slices.EqualFunc(certs, trust, (*x509.Certificate).Equal)
}

// PruneAuthentication drops all other CAs from extension-apiserver-authentication, where aggregated
// API servers would go on trusting them: API servers only ever add to it. Call it once none has those CAs.
func (c *Client) PruneAuthentication(ctx context.Context, clients, frontProxy pki.Certificates) error {
	// An API server that has not reloaded its file yet puts the old CA back, so look again.
	return c.Clock.Until(ctx, min(c.Timeout, shortWait), func() error {
		pruned := false
		err := c.EditConfigMap(ctx, SystemNamespace, "extension-apiserver-authentication", func(m *ConfigMap) error {
			for key, trusted := range map[string]pki.Certificates{"client-ca-file": clients, "requestheader-client-ca-file": frontProxy} {
				certs, _ := pki.ParseCertificates(m.Data[key])
				if slices.ContainsFunc(certs, func(cert *x509.Certificate) bool { return !slices.ContainsFunc(trusted, cert.Equal) }) {
					m.Data[key], pruned = trusted.PEM(), true
				}
			}
			return nil
		})
		if err == nil && pruned {
			return poll.NotYet("an API server keeps adding a CA that is not the cluster's to the ConfigMap extension-apiserver-authentication; give every API server pki/ca.crt and pki/front-proxy-ca.crt as its client CAs")
		}
		return err
	})
}
