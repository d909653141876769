package provider

import (
	"context"
	"crypto"
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// keysOnNodesAttribute holds maps of texts where objects would be natural, since the framework's walk over a thousand objects takes seconds.
func keysOnNodesAttribute() schema.Attribute {
	named := func(description string) schema.Attribute {
		return schema.MapAttribute{ElementType: types.StringType, Optional: true, WriteOnly: true, MarkdownDescription: description}
	}
	return schema.SingleNestedAttribute{
		Optional: true, WriteOnly: true,
		MarkdownDescription: "With the module's `keys_on_nodes`, what takes the place of `nodes`, `cas` and `account_key_ids`.",
		Attributes: attributes{
			"variables": named("The module's inputs, each through `jsonencode`. A node has an entry of its own, as in `workers/w-1`."),
			"signers": schema.MapNestedAttribute{
				Optional: true, WriteOnly: true, MarkdownDescription: "The CAs, keyed as in `cluster/0`, those that the last rotation retired included.",
				NestedObject: schema.NestedAttributeObject{Attributes: attributes{
					"cert_pem": writeOnlyText("Its certificate, and those of its issuers."), "trusted_ca_pem": writeOnlyText("The part of that which nodes trust."),
					storedKey: writeOnlyText("Its key, unless that is in a store or in `signing_keys`."), keyURIArgument: writeOnlyText("Its key in a store."),
				}},
			},
			"service_account_keys":        named("By generation: the service-account keys that the module has."),
			"service_account_public_keys": writeOnlyList("Older keys, whose tokens stay valid."),
			"next_renew_at":               writeOnlyText("When the first of the module's own certificates and tokens comes due."),
			"expires_at":                  writeOnlyText("When the first of those expires."),
		},
	}
}

func (m rolloutModel) onNodes() types.Object {
	return child(m.Cluster, "keys_on_nodes", types.ObjectNull(nil), types.ObjectUnknown(nil))
}

// keysOnNodes is nil in any other mode. It also returns the module's variables.
func (m rolloutModel) keysOnNodes(env environment, r *report) (*rollout.KeysOnNodes, input.Value) {
	part := m.onNodes()
	encoded, signers := childMap(part, "variables"), childMap(part, "signers")
	switch {
	case part.IsNull() && len(m.SigningKeys.Elements()) > 0:
		r.refuse("signing_keys", "the rollout signs only with the module's keys_on_nodes; give these keys to the module alone")
		fallthrough
	case part.IsNull():
		return nil, input.Value{}
	case anyUnknown(encoded, signers):
		r.refuse("cluster", "the nodes' names and the CAs' generations must be known at plan time; pass module.NAME.rollout itself, and apply without -target")
		return nil, input.Value{}
	}
	variables, err := cluster.ReadVariables(maybeMap(encoded).Value)
	if !r.check("cluster", err) {
		return nil, variables
	}
	k := &rollout.KeysOnNodes{Issuing: readIssuing(variables, r), TokenKeys: map[int64]input.Maybe[pki.Key]{}}
	k.Roots = m.readSigners(signers, k.Issuing.Value.Policy.NewLife(), env, r)
	for generation, text := range maybeMap(childMap(part, "service_account_keys")).Value {
		number, _ := strconv.ParseInt(generation, 10, 64)
		key := input.Unknown[pki.Key]()
		if !text.Unknown {
			if keys, err := pki.ParseKeys(text.Value); r.check("cluster", err) {
				key = input.Known(keys[0])
			}
		}
		k.TokenKeys[number] = key
	}
	older := maybeItems(childList(part, "service_account_public_keys"))
	k.OlderTokenKeys = input.Maybe[[]crypto.PublicKey]{Unknown: older.Unknown}
	for _, text := range older.Value {
		keys, err := pki.ParsePublicKeys(text)
		r.check("cluster", err)
		k.OlderTokenKeys.Value = append(k.OlderTokenKeys.Value, keys...)
	}
	if !r.HasError() {
		r.check("cluster", withBlame(k.Describe(variables)))
	}
	return k, variables
}

// readIssuing takes the module's variables as a k8spki_leaf_cert takes its arguments of those names.
func readIssuing(variables input.Value, r *report) input.Maybe[change.Issuing] {
	text := func(name string) types.String {
		if value := variables.Get(name); !value.IsUnknown() {
			return stringOrNull(value.Text())
		}
		return types.StringUnknown()
	}
	var w credential.Wanted
	(&timing{validity: validity{ValidityPeriod: text("validity_period")}, EarlyRenewal: text("early_renewal")}).wantTiming(&w, leafDefaults(), r)
	(&keyPair{KeyAlgorithm: text("key_algorithm")}).wantKey(&w, pki.ECDSAP256, r)
	if w.Life == input.Known(time.Duration(0)) {
		r.check("early_renewal", w.Policy().Check(w.Policy().NewLife()))
	}
	name := text("cluster_name")
	return input.Maybe[change.Issuing]{
		Value:   change.Issuing{ClusterName: input.Trim(name.ValueString()), Algorithm: w.Key.Algorithm.Value, Policy: w.Policy()},
		Unknown: w.Life.Unknown || w.Early.Unknown || w.Key.Algorithm.Unknown || name.IsUnknown(),
	}
}

// readSigners joins the module's CAs with the rollout's signing_keys.
func (m rolloutModel) readSigners(signers types.Map, life time.Duration, env environment, r *report) map[cluster.RootName]rollout.Root {
	roots, ephemeral := map[cluster.RootName]rollout.Root{}, maybeMap(m.SigningKeys)
	for entry := range ephemeral.Value {
		name, ok := cluster.ParseRootName(entry)
		if _, err := profile.LookupCA(name.Purpose); !ok || err != nil || name.Entry() != entry {
			r.refuse("signing_keys", "%s is no CA; the keys are cluster, etcd and front-proxy, or one of them with a later generation, as in cluster/1", input.Quote(entry))
		}
	}
	for id, element := range signers.Elements() {
		name, _ := cluster.ParseRootName(id)
		signer, _ := element.(types.Object)
		root := rollout.Root{Certs: readCAs(childString(signer, "cert_pem"), r), Trusted: readCAs(childString(signer, "trusted_ca_pem"), r)}
		key, argument := maybeString(childString(signer, storedKey)), "cluster"
		if own, found := ephemeral.Value[name.Entry()]; found {
			key, argument = own, "signing_keys"
		}
		switch uri := childString(signer, keyURIArgument); {
		case given(uri):
			root.Open = env.authority(uri.ValueString(), root.Certs.Value, life)
		case key.Value != "":
			var err error
			if root.Key.Value, err = pki.ParseKey(key.Value); err == nil && root.Certs.Value != nil {
				err = root.Certs.Value.CheckKey(root.Key.Value)
			}
			if err != nil {
				r.refuse(argument, "the key of %s: %w", name, err)
			}
		default:
			root.Key.Unknown = key.Unknown || uri.IsUnknown() || ephemeral.Unknown
		}
		roots[name] = root
	}
	return roots
}

func readCAs(text types.String, r *report) (certs input.Maybe[pki.Certificates]) {
	if certs.Unknown = text.IsUnknown(); !certs.Unknown {
		var err error
		certs.Value, err = pki.ParseCAs(text.ValueString())
		r.check("cluster", err)
	}
	return certs
}

// authority asks a store when it is called, and not before.
func (e environment) authority(uri string, certs pki.Certificates, life time.Duration) func(context.Context) (pki.Authority, error) {
	return func(ctx context.Context) (pki.Authority, error) {
		key, err := e.open(ctx, uri, certs[0].PublicKey)
		if err == nil {
			err = key.CheckLife(life)
		}
		if err != nil {
			return nil, fmt.Errorf("the key of the CA %s cannot be used: %w", pki.Name(certs[0]), err)
		}
		return key.Authority, nil
	}
}
