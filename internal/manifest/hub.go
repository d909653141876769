package manifest

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const (
	inputKubeconfig   = "kubeconfig_raw"
	inputImpersonator = "impersonator_kubeconfig_raw"
)

// Member holds the kubeconfigs with which a hub logs in to a cluster.
type Member struct {
	Kubeconfig string
	// Impersonator is optional, and only Karmada has one.
	Impersonator string
}

// member is a Member parsed.
type member struct {
	kubeconfig.Config
	impersonator *kubeconfig.Config
}

type hubBuilder func(Destination, member) (Result, error)

// hubs lists the hubs with their usual namespaces. A new hub is a new row.
func hubs() []target[hubBuilder] {
	return []target[hubBuilder]{
		{"kubefed", "kube-federation-system", kubefed},
		{karmadaTarget, "karmada-cluster", karmada},
		{"argocd", "argocd", argoCD},
		{"flux", "flux-system", flux},
	}
}

// CheckHubTarget refuses a target that HubRegistration does not know, and a cluster's name that the hub would refuse.
func CheckHubTarget(d Destination) error {
	hub, err := lookup(hubs(), d.Target)
	if err == nil && hub.name == karmadaTarget {
		return checkKarmadaName(input.Trim(d.ClusterName))
	}
	return err
}

// HubRegistration returns the objects with which a hub reaches a member cluster.
func HubRegistration(d Destination, given Member) (Result, error) {
	hub, err := lookup(hubs(), d.Target)
	if err != nil {
		return Result{}, err
	}
	if d, err = d.resolve(hub.namespace); err != nil {
		return Result{}, err
	}
	config, err := given.parse(hub.name)
	if err != nil {
		return Result{}, err
	}
	result, err := hub.build(d, config)
	if err != nil {
		return Result{}, err
	}
	if config.Chain != nil && profile.IsAdmin(config.Chain[0]) {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"the kubeconfig holds the administrator's certificate %s, which gives the hub all of that person's rights; use a k8spki_kubeconfig with the service_account identity",
			pki.Name(config.Chain[0])))
	}
	if proxy, err := url.Parse(config.ProxyURL); err == nil && proxy.User != nil && result.Objects != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"the kubeconfig's proxy-url holds a login, which %s keeps in an object that is not a Secret, so objects and the plan show it too; let the proxy admit the hub by its address", hub.name))
	}
	return d.finish(result)
}

func (m Member) parse(hub string) (member, error) {
	config, err := kubeconfig.Parse(m.Kubeconfig)
	if err != nil {
		return member{}, input.Blame(inputKubeconfig, "%w", err)
	}
	if input.Trim(m.Impersonator) == "" {
		return member{Config: config}, nil
	}
	if hub != karmadaTarget {
		return member{}, input.Blame(inputImpersonator, "only %s has an impersonator, and %s would not read it; remove it", karmadaTarget, hub)
	}
	impersonator, err := kubeconfig.Parse(m.Impersonator)
	if err != nil {
		return member{}, input.Blame(inputImpersonator, "%w", err)
	}
	return member{config, &impersonator}, nil
}

// checkTokenOnly refuses what a hub would drop that has fields for a server, a CA, a proxy and a token.
func checkTokenOnly(hub, argument string, config kubeconfig.Config) error {
	switch {
	case config.Token == "":
		return input.Blame(argument, "%s reads only a token, and would drop the client certificate; use a k8spki_kubeconfig with the service_account identity", hub)
	case config.TLSServerName != "":
		return input.Blame(argument, "%s has no field for a TLS server name, and would drop it; add the server's host to the API server's sans, and remove tls_server_name", hub)
	}
	return nil
}

func argoCD(d Destination, config member) (Result, error) {
	type tlsConfig struct {
		Insecure   bool   `json:"insecure"`
		ServerName string `json:"serverName,omitempty"`
		CAData     []byte `json:"caData"`
		CertData   []byte `json:"certData,omitempty"`
		KeyData    []byte `json:"keyData,omitempty"`
	}
	settings, err := json.Marshal(struct {
		BearerToken string    `json:"bearerToken,omitempty"`
		ProxyURL    string    `json:"proxyUrl,omitempty"`
		TLS         tlsConfig `json:"tlsClientConfig"`
	}{config.Token, config.ProxyURL, tlsConfig{
		ServerName: config.TLSServerName,
		CAData:     []byte(config.Trusted.PEM()),
		CertData:   []byte(config.Chain.PEM()),
		KeyData:    []byte(config.Key.PEM()),
	}})
	return Result{Secrets: map[string]Secret{"cluster": {
		Name:   d.name("argocd"),
		Labels: map[string]string{"argocd.argoproj.io/secret-type": "cluster"},
		Data:   map[string]string{"name": d.ClusterName, "server": config.Server.URL(), "config": string(settings)},
	}}}, err
}

func flux(d Destination, config member) (Result, error) {
	// Not "<cluster>-kubeconfig", which Cluster API owns where both run in one namespace.
	text, err := config.Encode()
	result := Result{Secrets: map[string]Secret{"kubeconfig": {Name: d.name("flux"), Data: map[string]string{"value": text}}}}
	if config.ProxyURL != "" {
		result.Warnings = append(result.Warnings,
			"Flux controllers built with fluxcd/pkg/runtime before v0.45.0 (March 2024) drop the kubeconfig's proxy-url; make sure that the hub's are newer")
	}
	return result, err
}
