package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/login"
)

const execVersion = "client.authentication.k8s.io/v1"

const storeHelp = `The store's address and your login come from its usual variables and files, such as VAULT_ADDR and
VAULT_TOKEN or ~/.vault-token.`

// loginFlags say who logs in, and which key signs for that.
type loginFlags struct {
	caCert, user string
	keyURIs      []string
}

// adminSpec is that of kubeadm's administrator, whose rights come from its group.
func adminSpec() pki.Spec {
	admin, _ := profile.Lookup("admin", profile.Kubeconfig) // it is in the catalogue, and takes no input
	spec, _ := admin.Spec(profile.Inputs{})
	return spec
}

func (f *loginFlags) register(c *cobra.Command) {
	c.Flags().StringVar(&f.caCert, "ca-cert", "", "the `FILE` with the cluster's trusted CAs, the signer's first")
	c.Flags().StringArrayVar(&f.keyURIs, "key-uri", nil, "the `URI` of the CA's key in a store, as in the module's ca_key_uris; may be repeated")
	c.Flags().StringVar(&f.user, "user", adminSpec().CommonName, "your `name` in the audit log, by which you can also be revoked")
	withoutFiles(c, "key-uri", "user")
	_ = c.MarkFlagRequired("ca-cert")
	_ = c.MarkFlagRequired("key-uri")
}

func (a app) login(flags loginFlags) (who login.Login, err error) {
	if who.Trust, err = readCAs(flags.caCert); err != nil {
		return who, fmt.Errorf("--ca-cert: %w", err)
	}
	for _, text := range flags.keyURIs {
		uri, err := keystore.ParseURI(text)
		if err != nil {
			return who, fmt.Errorf("--key-uri: %w", err)
		}
		who.Keys = append(who.Keys, uri)
	}
	client, _ := profile.Lookup(profile.FreeClient, profile.Leaf) // it is in the catalogue
	if who.Spec, err = client.Spec(profile.Inputs{CommonName: input.Known(&flags.user), Groups: input.Known(adminSpec().Organizations)}); err != nil {
		return who, fmt.Errorf("--user: %w", err)
	}
	if caches, err := os.UserCacheDir(); err == nil {
		who.CacheDir = filepath.Join(caches, "k8spki")
	}
	who.Warn = a.warn
	return who, nil
}

// readCAs leaves the path out of its error, since a PEM text in its place is a common slip.
func readCAs(path string) (pki.Certificates, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read (%w); give the path of the cluster's ca.crt", input.Quote(path), errors.Unwrap(err))
	}
	text, err := io.ReadAll(io.LimitReader(file, input.MaxPEM+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return pki.ParseCAs(string(text))
}

func (a app) credentialCommand() *cobra.Command {
	var flags loginFlags
	c := &cobra.Command{
		Use:   "credential --ca-cert FILE --key-uri URI",
		Short: "Give kubectl a certificate that lasts an hour",
		Long: `Credential is what kubectl runs for a file from "k8spki kubeconfig". It makes a key, has the store sign
an administrator's certificate for an hour, and prints both as an ExecCredential. Until that ends, it
answers from the user's cache directory, where only that user can read it.

` + storeHelp,
		Example: `  # See whether the store signs for you
  k8spki credential --ca-cert ca.crt --key-uri hashivault://prod-cluster >/dev/null`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, _ []string) error { return a.credential(c.Context(), flags) },
	}
	flags.register(c)
	return c
}

func (a app) credential(ctx context.Context, flags loginFlags) error {
	who, err := a.login(flags)
	if err != nil {
		return err
	}
	if isTerminal(a.stdout) {
		return errors.New("this would print a private key, and is for kubectl to call; `k8spki kubeconfig` sets that up")
	}
	pair, err := who.Credential(ctx, keystore.New(keystore.Settings{}), a.now())
	if err != nil {
		return err
	}
	return json.NewEncoder(a.stdout).Encode(authentication.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: execVersion, Kind: "ExecCredential"},
		Status: &authentication.ExecCredentialStatus{
			ClientCertificateData: pair.Certs.PEM(), ClientKeyData: pair.Key.PEM(),
			ExpirationTimestamp: &metav1.Time{Time: pair.Certs[0].NotAfter.Add(-login.Margin)},
		},
	})
}
