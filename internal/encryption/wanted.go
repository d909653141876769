package encryption

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Wanted is the rollout's secrets_encryption. The zero Wanted encrypts nothing.
type Wanted struct {
	Key       Key
	Resources []string
	// Retain is how many of our earlier keys stay. Nil keeps all.
	Retain *int
}

const keyLength = 32

// NewKey reads a key in base64. Its name holds its digest, so no name ever gets other bytes.
func NewKey(provider, text string) (Key, error) {
	text = strings.TrimRight(strings.NewReplacer("-", "+", "_", "/").Replace(strings.Join(strings.Fields(input.Trim(text)), "")), "=")
	secret, err := base64.RawStdEncoding.DecodeString(text)
	const remedy = "give 32 random bytes in base64, as from the base64 of a random_bytes with length = 32, or from `head -c 32 /dev/urandom | base64`"
	if err != nil {
		return Key{}, errors.New("it is not base64; " + remedy)
	}
	if len(secret) != keyLength {
		return Key{}, fmt.Errorf("it holds %d bytes; %s", len(secret), remedy)
	}
	digest := sha256.Sum256(secret)
	return Key{Kind: provider, Name: fmt.Sprintf("%s%x", ownPrefix, digest[:8]), secret: base64.StdEncoding.EncodeToString(secret)}, nil
}

// ParseProvider takes the empty text for Secretbox.
func ParseProvider(text string) (string, error) {
	if provider := cmp.Or(strings.ToLower(input.Trim(text)), Secretbox); provider == Secretbox || provider == AESCBC {
		return provider, nil
	}
	return "", fmt.Errorf("%s is not a provider that the rollout can set up; use %s or %s", input.Quote(text), Secretbox, AESCBC)
}

// ParseResources takes nil for Secrets alone.
func ParseResources(entries []string) ([]string, error) {
	if entries == nil {
		return []string{"secrets"}, nil
	}
	var resources []string
	for text := range input.SplitList(strings.ToLower(strings.Join(entries, ","))) {
		switch {
		case strings.Contains(text, "*"):
			return nil, fmt.Errorf("%s is a wildcard, and the rollout could not prove what it covers; name each resource, as in secrets or widgets.example.com", input.Quote(text))
		case !input.IsSubdomain(text):
			return nil, fmt.Errorf("%s is not a resource; write its plural and its group, as in secrets or widgets.example.com", input.Quote(text))
		}
		resources = append(resources, text)
	}
	if resources == nil {
		return nil, errors.New(`the list is empty; leave it out for ["secrets"], or remove secrets_encryption to decrypt`)
	}
	return input.Set(resources), nil
}
