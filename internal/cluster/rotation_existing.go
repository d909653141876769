package cluster

import (
	"fmt"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// ExistingCAsType is the form of existing_cas. A whole k8spki_ca fits an entry, and so does one of the module's own `cas`.
func ExistingCAsType() input.Type {
	optional := input.String().Optional()
	entry := input.Object(input.Attributes{"cert_pem": input.String(), "private_key_pem": optional, "key_uri": optional, "public_key_pem": optional})
	return input.MapOf(entry.OrResourceWith("validity_end_time").PassingOver("trusted_ca_pem"))
}

// ReadExistingCAs reads existing_cas as the user wrote it. In the result each entry has all its
// attributes, cert_pem is clean PEM, and trusted_ca_pem is the part of that which components trust.
func ReadExistingCAs(written input.Value) (input.Value, error) {
	cas, err := ExistingCAsType().Decode("existing_cas", written)
	if err != nil {
		return input.Value{}, err
	}
	for _, key := range cas.Names() {
		name, ok := ParseRootName(key)
		if _, err := profile.LookupCA(name.Purpose); !ok || err != nil || name.Entry() != key {
			return input.Value{}, fmt.Errorf("existing_cas[%s]: the keys of existing_cas are cluster, etcd and front-proxy, or one of them with a later generation, as in cluster/1", input.Quote(key))
		}
		entry := input.Fields{"trusted_ca_pem": input.UnknownValue()}
		for _, attribute := range ExistingCAsType().Names() {
			entry[attribute] = cas.Get(key, attribute)
		}
		if text := entry["cert_pem"]; text.IsGiven() {
			certs, err := pki.ParseCAs(text.Text())
			if err != nil {
				return input.Value{}, fmt.Errorf("existing_cas[%q].cert_pem: %w", key, err)
			}
			entry["cert_pem"], entry["trusted_ca_pem"] = input.TextValue(certs.PEM()), input.TextValue(certs.WithoutIssuers().PEM())
		}
		cas = cas.With(input.MapValue(entry), key)
	}
	return cas, nil
}
