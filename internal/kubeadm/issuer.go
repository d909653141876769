package kubeadm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

const (
	userIssuer       = "service_account_issuer"
	userOtherIssuers = "other_service_account_issuers"
)

// The API server's flags about its tokens. Of several issuers the first signs, but kubeadm before
// early 2026 sorts a repeated flag by its values. The API server reads an underscore in a flag's
// name as a hyphen, and kubeadm sorts it after one.
const (
	IssuerFlag      = "service-account-issuer"
	OtherIssuerFlag = "service-account_issuer"
	JWKSFlag        = "service-account-jwks-uri"
)

// IsIssuerFlag reports whether a flag is one of those, however it is spelled.
func IsIssuerFlag(name string) bool {
	name = strings.ReplaceAll(name, "_", "-")
	return name == IssuerFlag || name == JWKSFlag
}

// issuerArguments is empty unless the settings name an issuer. kubeadm's own is always among the
// accepted ones, so that the tokens of a running cluster stay valid.
func (c *cluster) issuerArguments() input.Value {
	given, others := c.settings.Get(userIssuer), c.settings.Get(userOtherIssuers)
	if given.IsNull() && !others.IsUnknown() && len(others.Items()) == 0 {
		return input.ListValue()
	}
	domain := c.readDomain()
	own := kubeadmIssuer(domain)
	signer, accepted := own, []string{own}
	var err error
	if given.IsGiven() {
		if signer, err = token.ParseIssuerURL(given.Text()); err != nil {
			c.refuse(userIssuer, "%v", err)
		}
	}
	for _, other := range input.Set(others.Texts()) {
		if other, err = token.ParseIssuer(other); err != nil {
			c.refuse(userOtherIssuers, "%v", err)
		}
		accepted = append(accepted, other)
	}
	if !input.ListValue(given, others, domain).IsWhollyKnown() {
		return input.UnknownValue()
	}
	arguments := []input.Value{argument(IssuerFlag, input.TextValue(signer))}
	if given.IsGiven() {
		arguments = append(arguments, argument(JWKSFlag, input.TextValue(token.JWKSURI(signer))))
	}
	for _, other := range slices.DeleteFunc(input.Set(accepted), func(other string) bool { return other == signer }) {
		arguments = append(arguments, argument(OtherIssuerFlag, input.TextValue(other)))
	}
	return input.ListValue(arguments...)
}

func kubeadmIssuer(domain input.Value) string {
	return "https://kubernetes.default.svc." + domain.Text()
}

// TokenIssuerType is that of TokenIssuer's argument: those of Render's settings that bear on it.
func TokenIssuerType() input.Type {
	all, some := settingsType().Attributes(), input.Attributes{}
	for _, name := range []string{"cluster_domain", userIssuer, userOtherIssuers, userCluster} {
		some[name] = all[name]
	}
	return input.Object(some)
}

// TokenIssuer is the issuer that a token minted offline must name, or null where token.DefaultIssuer serves.
// It is apart from Render, which takes the nodes, so that a node's files can hold such a token.
func TokenIssuer(given input.Value) (input.Value, error) {
	settings, err := TokenIssuerType().Decode("", given)
	if err != nil {
		return input.Value{}, err
	}
	c := &cluster{settings: settings, revision: LatestRevision}
	c.flagSets = []flagSet{c.podFlags(layout.APIServer)}
	issuer := c.tokenIssuer()
	if refusals := c.refusals(); refusals != nil {
		return input.Value{}, errors.New(strings.Join(refusals, ".\n"))
	}
	return issuer, nil
}

// tokenIssuer chooses among the issuers that the API servers accept the one that is least likely to change.
func (c *cluster) tokenIssuer() input.Value {
	domain, ours, flags := c.readDomain(), c.issuerArguments(), c.flagsOf(layout.APIServer)
	accepted := []input.Value{input.TextValue(kubeadmIssuer(domain))}
	if len(valuesOf(c.settings.Get(userCluster, "apiServer", "extraArgs"), IssuerFlag)) > 0 {
		accepted = nil // kubeadm drops its own
	}
	for _, use := range flags.given[IssuerFlag] {
		accepted = append(accepted, use.value)
	}
	all := input.ListValue(accepted...)
	switch {
	case !input.ListValue(domain, ours, all, flags.value(IssuerFlag)).IsWhollyKnown():
		return input.UnknownValue()
	case slices.Contains(slices.Concat(all.Texts(), valuesOf(ours, IssuerFlag), valuesOf(ours, OtherIssuerFlag)), token.DefaultIssuer):
		return input.Value{}
	}
	return accepted[0]
}

func (c *cluster) issuerFlags() input.Value {
	arguments := c.issuerArguments()
	if arguments.IsUnknown() {
		return arguments
	}
	var flags []string
	for _, item := range arguments.Items() {
		flags = append(flags, item.Get("name").Text()+"="+item.Get("value").Text())
	}
	return input.TextsValue(flags...)
}

func (c *cluster) withIssuers(document input.Value) input.Value {
	arguments, given := c.issuerArguments(), document.Get("apiServer", "extraArgs")
	if arguments.IsUnknown() {
		return document.With(arguments, "apiServer", "extraArgs")
	}
	if len(arguments.Items()) == 0 {
		return document
	}
	for i, item := range given.Items() {
		if name := item.Get("name").Text(); IsIssuerFlag(name) {
			c.refuse(fmt.Sprintf("%s.apiServer.extraArgs[%d]", userCluster, i), "%s follows from %s; remove it, and name further issuers in %s", name, userIssuer, userOtherIssuers)
		}
	}
	return document.With(concat(arguments.Items(), given), "apiServer", "extraArgs")
}

// issuerMap is for an inventory, whose flags are a map, so that each issuer needs a spelling of its own.
func (c *cluster) issuerMap(installer string) input.Value {
	arguments := c.issuerArguments()
	if arguments.IsUnknown() {
		return arguments
	}
	flags, spellings := input.Fields{}, []string{OtherIssuerFlag, "service_account-issuer", "service_account_issuer"}
	for _, item := range arguments.Items() {
		name := item.Get("name").Text()
		if name == OtherIssuerFlag {
			if len(spellings) == 0 {
				c.refuse(userOtherIssuers, "%s can pass on four issuers, the API's own name included; remove those whose tokens have expired", installer)
				break
			}
			name, spellings = spellings[0], spellings[1:]
		}
		flags[name] = item.Get("value")
	}
	return input.MapValue(flags)
}
