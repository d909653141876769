package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"
	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

type kubeconfigFlags struct {
	loginFlags
	server, clusterName string
}

func (a app) kubeconfigCommand() *cobra.Command {
	var flags kubeconfigFlags
	c := &cobra.Command{
		Use:   "kubeconfig --ca-cert FILE --key-uri URI --server URL",
		Short: "Print an administrator's kubeconfig that holds no secret",
		Long: `Kubeconfig prints a file with which kubectl calls "k8spki credential", and that has the key store
sign an administrator's certificate for an hour. Whoever may sign with the key gets in, and nobody else.

The file names FILE and does not copy it, so it works through a rotation while FILE has the cluster's
present CAs. If the new CA's key has another URI, give --key-uri for both.

` + storeHelp,
		Example: `  export VAULT_ADDR=https://vault.example.com
  k8spki kubeconfig --ca-cert ca.crt --key-uri hashivault://prod-cluster \
    --server https://api.example.com:6443 --user alice >prod.kubeconfig
  kubectl --kubeconfig prod.kubeconfig get nodes`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, _ []string) error { return a.kubeconfig(c.Context(), flags) },
	}
	flags.register(c)
	c.Flags().StringVar(&flags.server, "server", "", "the API's `URL`, such as https://api.example.com:6443")
	c.Flags().StringVar(&flags.clusterName, "cluster-name", kubeconfig.DefaultClusterName, "the cluster's `name` in the kubeconfig")
	withoutFiles(c, "server", "cluster-name")
	_ = c.MarkFlagRequired("server")
	return c
}

func (a app) kubeconfig(ctx context.Context, flags kubeconfigFlags) error {
	server, err := input.ParseEndpoint(flags.server)
	if err != nil {
		return fmt.Errorf("--server: %w", err)
	}
	cluster := input.Trim(flags.clusterName)
	if cluster == "" {
		return errors.New(`--cluster-name is empty; give one such as "prod"`)
	}
	who, err := a.login(flags.loginFlags)
	if err != nil {
		return err
	}
	caFile, err := lastingPath(flags.caCert)
	if err != nil {
		return err
	}
	args := []string{"credential", "--ca-cert=" + caFile, "--user=" + who.Spec.CommonName}
	for _, uri := range who.Keys {
		args = append(args, "--key-uri="+uri.String())
	}
	// A user's name must differ between the clusters of a merged kubeconfig, since each has its own key.
	name := who.Spec.CommonName + "@" + cluster
	text, err := yaml.Marshal(v1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters: []v1.NamedCluster{{Name: cluster, Cluster: v1.Cluster{Server: server.URL(), CertificateAuthority: caFile}}},
		Contexts: []v1.NamedContext{{Name: name, Context: v1.Context{Cluster: cluster, AuthInfo: name}}},
		AuthInfos: []v1.NamedAuthInfo{{Name: name, AuthInfo: v1.AuthInfo{Exec: &v1.ExecConfig{
			APIVersion: execVersion, Command: ownCommand(), Args: args, InteractiveMode: v1.NeverExecInteractiveMode,
			InstallHint: "This kubeconfig needs the command k8spki, which comes with the Terraform provider of that name.",
		}}}},
	})
	if err != nil {
		return err
	}
	// The file is right even if its user has yet to log in to the store.
	if _, err := who.Credential(ctx, keystore.New(keystore.Settings{}), a.now()); err != nil {
		a.warn(fmt.Errorf("kubectl will not get in until this is mended: %w", err))
	}
	_, err = a.stdout.Write(text)
	return err
}

// lastingPath is one at which kubectl finds the CAs later, from whichever directory it is called.
func lastingPath(caFile string) (string, error) {
	if info, err := os.Stat(caFile); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("--ca-cert: kubectl reads it at every call, so it cannot be a pipe; save it to a file")
	}
	// kubectl takes fewer forms than we do.
	if text, err := os.ReadFile(caFile); err != nil || !x509.NewCertPool().AppendCertsFromPEM(text) {
		return "", errors.New("--ca-cert: kubectl reads only plain PEM; save the CAs in that form")
	}
	return filepath.Abs(caFile)
}

// ownCommand is this program's name if the PATH leads to it, which then outlasts an upgrade, and otherwise its path.
func ownCommand() string {
	const name = "k8spki"
	self, err := os.Executable()
	if err != nil {
		return name
	}
	found, _ := exec.LookPath(name)
	one, oneErr := os.Stat(self)
	other, otherErr := os.Stat(found)
	if oneErr == nil && otherErr == nil && os.SameFile(one, other) {
		return name
	}
	return self
}
