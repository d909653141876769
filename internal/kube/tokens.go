package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

const (
	systemSecretsPath = systemNamespacePath + "/secrets"
	// poolLabel marks the bootstrap tokens that a rollout may delete.
	poolLabel = "k8spki/pool-token"
)

type secret struct {
	Metadata Metadata          `json:"metadata"`
	Type     string            `json:"type,omitempty"`
	Data     map[string][]byte `json:"data"`
}

// PublishPoolTokens makes each pool's bootstrap token valid, and revokes those that they replace.
// A token is given as its Secret's data.
func (c *Client) PublishPoolTokens(ctx context.Context, tokens []map[string]string) error {
	var current []string
	for _, data := range tokens {
		name := token.Bootstrap{ID: data["token-id"]}.SecretName()
		object := secret{Metadata: Metadata{Name: name, Labels: map[string]string{poolLabel: "true"}}, Type: token.BootstrapSecretType, Data: map[string][]byte{}}
		for key, value := range data {
			object.Data[key] = []byte(value)
		}
		if err := Put(ctx, c, systemSecretsPath, name, object); err != nil {
			return err
		}
		current = append(current, name)
	}
	ours, err := List[Object](ctx, c, Query{Path: systemSecretsPath, Labels: poolLabel, MetadataOnly: true})
	if err != nil {
		return err
	}
	for _, object := range ours {
		if name := object.Metadata.Name; !slices.Contains(current, name) {
			c.Progressf("revoking the pool token %s", name)
			if err := c.Delete(ctx, systemSecretsPath+"/"+name); err != nil {
				return err
			}
		}
	}
	return nil
}

// TokenSecrets names the Secrets that hold a service account's token.
func TokenSecrets() Query {
	return Query{Path: "/api/v1/secrets", Fields: "type=kubernetes.io/service-account-token"}
}

// Signing is what token Secrets should be made from.
type Signing struct {
	// KeyIDs are the trusted service-account keys. The first signs.
	KeyIDs []string
	// SignerUnchanged says that the first key has signed all along, as when a rotation begins. A
	// token too old to name its key is then still good.
	SignerUnchanged bool
	Trust           pki.Certificates
}

func (s Signing) outdates(jwt string) bool {
	at := slices.Index(s.KeyIDs, keyID(jwt))
	return at > 0 || at < 0 && !s.SignerUnchanged
}

// ResignTokenSecrets empties each token that the signing key did not sign, which is the only
// thing that has the controller manager write another, and waits until it has.
func (c *Client) ResignTokenSecrets(ctx context.Context, signing Signing) error {
	type laggard struct {
		Metadata
		outdated bool
	}
	emptied := map[string]bool{}
	err := c.Clock.Until(ctx, c.Timeout, func() error {
		laggards, err := Collect(ctx, c, TokenSecrets(), func(s secret) (laggard, bool) {
			jwt := string(s.Data["token"])
			outdated := jwt != "" && signing.outdates(jwt)
			return laggard{s.Metadata, outdated}, s.Metadata.Deleted.IsZero() && (outdated || jwt == "" || !isTrust(string(s.Data["ca.crt"]), signing.Trust))
		})
		if err != nil || laggards == nil {
			return err
		}
		deleted, err := c.DeletedNamespaces(ctx)
		if err != nil {
			return err
		}
		var behind []string
		for _, s := range slices.DeleteFunc(laggards, func(s laggard) bool { return deleted[s.Namespace] }) {
			if s.outdated {
				if _, err := c.Patch(ctx, "/api/v1/namespaces/"+s.Namespace+"/secrets/"+s.Name, `{"data":{"token":null}}`, StatusNotFound); err != nil {
					return err
				}
				emptied[s.Title()] = true
			}
			behind = append(behind, s.Title())
		}
		if behind != nil {
			return poll.NotYet("the token Secrets %s have not got the trusted CAs and a token from the signing key; see that a controller manager runs, or delete them", input.Some(behind, 10))
		}
		return nil
	})
	if len(emptied) > 0 {
		c.Warnf("These Secrets have new tokens, and copies of the old ones work only until the rotation ends: %s.", input.Some(slices.Sorted(maps.Keys(emptied)), 50))
	}
	return err
}

// keyID is the key that a token's header names, if any.
func keyID(jwt string) string {
	encoded, _, _ := strings.Cut(jwt, ".")
	text, _ := base64.RawURLEncoding.DecodeString(encoded)
	var header struct {
		KeyID string `json:"kid"`
	}
	_ = json.Unmarshal(text, &header)
	return header.KeyID
}
