package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// pureFunction is a provider function from one argument to one result.
type pureFunction[In, Out any] struct {
	name, summary, description string
	parameter                  function.Parameter
	result                     function.Return
	call                       func(context.Context, In) (Out, error)
}

func (f pureFunction[In, Out]) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = f.name
}

func (f pureFunction[In, Out]) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{Summary: f.summary, MarkdownDescription: f.description, Parameters: []function.Parameter{f.parameter}, Return: f.result}
}

func (f pureFunction[In, Out]) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var in In
	if resp.Error = req.Arguments.Get(ctx, &in); resp.Error != nil {
		return
	}
	out, err := f.call(ctx, in)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, out)
}

type parsedCertificate struct {
	Subject       string     `tfsdk:"subject"`
	CommonName    string     `tfsdk:"common_name"`
	Organizations types.List `tfsdk:"organizations"`
	Issuer        string     `tfsdk:"issuer"`
	Serial        string     `tfsdk:"serial_number"`
	Start         string     `tfsdk:"validity_start_time"`
	End           string     `tfsdk:"validity_end_time"`
	DNSNames      types.List `tfsdk:"dns_names"`
	IPAddresses   types.List `tfsdk:"ip_addresses"`
	IsCA          bool       `tfsdk:"is_ca"`
	Usages        types.List `tfsdk:"usages"`
	KeyAlgorithm  string     `tfsdk:"key_algorithm"`
	Fingerprint   string     `tfsdk:"sha256_fingerprint"`
	PEM           string     `tfsdk:"pem"`
}

func parseCertificateFunction() function.Function {
	text, list := types.StringType, types.ListType{ElemType: types.StringType}
	return pureFunction[string, parsedCertificate]{
		name:    "parse_certificate",
		summary: "Describe a certificate",
		description: "Describes the first certificate in a PEM value: `subject`, `common_name`, `organizations`, `issuer`, `serial_number`, " +
			"`validity_start_time`, `validity_end_time`, `dns_names`, `ip_addresses`, `is_ca`, `usages` (of `server`, `client` and `ca`), " +
			"`key_algorithm`, `sha256_fingerprint`, and `pem`, which is every certificate of the value as clean PEM.",
		parameter: function.StringParameter{Name: "cert_pem", MarkdownDescription: "The certificate."},
		result: function.ObjectReturn{AttributeTypes: map[string]attr.Type{
			"subject": text, "common_name": text, "organizations": list, "issuer": text, "serial_number": text,
			"validity_start_time": text, "validity_end_time": text, "dns_names": list, "ip_addresses": list,
			"is_ca": types.BoolType, "usages": list, "key_algorithm": text, "sha256_fingerprint": text, "pem": text,
		}},
		call: func(_ context.Context, pem string) (parsedCertificate, error) {
			certs, err := pki.ParseCertificates(pem)
			if err != nil {
				return parsedCertificate{}, err
			}
			cert, spec, sum := certs[0], pki.SpecOf(certs[0]), sha256.Sum256(certs[0].Raw)
			return parsedCertificate{
				Subject: cert.Subject.String(), CommonName: spec.CommonName, Organizations: listValue(pki.Set(spec.Organizations)),
				Issuer: cert.Issuer.String(), Serial: cert.SerialNumber.String(), Start: formatTime(cert.NotBefore), End: formatTime(cert.NotAfter),
				DNSNames: listValue(spec.Names.DNS), IPAddresses: listValue(spec.Names.Addresses()), IsCA: cert.IsCA, Usages: listValue(spec.Usage.Strings()),
				KeyAlgorithm: string(pki.AlgorithmOf(cert.PublicKey)), Fingerprint: hex.EncodeToString(sum[:]), PEM: certs.PEM(),
			}, nil
		},
	}
}

func caCertHashFunction() function.Function {
	return pureFunction[string, string]{
		name:    "ca_cert_hash",
		summary: "Hash a CA for kubeadm's discovery",
		description: "Returns the `--discovery-token-ca-cert-hash` of the first CA in a PEM value: `sha256:` and the hash of its public key. " +
			"A renewal with `keep_key` does not change it.",
		parameter: function.StringParameter{Name: "cert_pem", MarkdownDescription: "The CA's certificate."},
		result:    function.StringReturn{},
		call: func(_ context.Context, pem string) (string, error) {
			certs, err := pki.ParseCAs(pem)
			if err != nil {
				return "", err
			}
			return pki.DiscoveryHash(certs[0]), nil
		},
	}
}

type parsedEndpoint struct {
	Host string      `tfsdk:"host"`
	Port types.Int64 `tfsdk:"port"`
	Path string      `tfsdk:"path"`
}

func parseEndpointFunction() function.Function {
	return pureFunction[string, parsedEndpoint]{
		name:    "parse_endpoint",
		summary: "Split an API server's address",
		description: "Reads an address as a kubeconfig's `server` does, and returns its canonical `host` (an IPv6 address without brackets), " +
			"its `port` (null if it has none) and its `path`.",
		parameter: function.StringParameter{Name: "endpoint", MarkdownDescription: "A host, a host and port, or an `https` URL."},
		result:    function.ObjectReturn{AttributeTypes: map[string]attr.Type{"host": types.StringType, "port": types.Int64Type, "path": types.StringType}},
		call: func(_ context.Context, text string) (parsedEndpoint, error) {
			endpoint, err := pki.ParseEndpoint(text)
			parsed := parsedEndpoint{Host: endpoint.Host.String(), Path: endpoint.Path}
			if endpoint.Port != 0 {
				parsed.Port = types.Int64Value(int64(endpoint.Port))
			}
			return parsed, err
		},
	}
}

func parseSANsFunction() function.Function {
	return pureFunction[types.List, types.List]{
		name:        "parse_sans",
		summary:     "Canonicalise a list of SANs",
		description: "Reads a list as a certificate's `sans` does, and returns the sorted DNS names followed by the sorted addresses. Every spelling of the same hosts gives the same list.",
		parameter:   function.ListParameter{Name: "sans", ElementType: types.StringType, MarkdownDescription: "Host names and IP addresses."},
		result:      function.ListReturn{ElementType: types.StringType},
		call: func(_ context.Context, list types.List) (types.List, error) {
			entries, _ := items(list)
			names, err := pki.ParseNames(entries)
			return listValue(names.Strings()), err
		},
	}
}
