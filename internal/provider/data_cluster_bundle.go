package provider

import (
	"context"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

func clusterBundle(env environment) computation[bundleModel, *bundleModel] {
	return computation[bundleModel, *bundleModel]{
		name: "cluster_bundle", environment: env,
		description: "One node's files in kubeadm's or Kubespray's layout, as user-data and as a renewal script. " +
			"It refuses parts that could not form a working node, makes no keys, and does not depend on the clock.",
		attributes: func() attributes { return merge(partsAttributes(), bundleArguments(), bundleOutputs()) },
	}
}

func bundleArguments() attributes {
	var platforms []string
	for _, platform := range userdata.Platforms() {
		platforms = append(platforms, platform.Name)
	}
	return attributes{
		"role":                argument("`control-plane` (default), `worker` or `etcd`. CA certificates that the role does not need are left out."),
		"layout":              argument("`kubeadm` (default) or `kubespray`, whose etcd has the profiles `etcd-member`, `etcd-admin` and `etcd-node`."),
		"node_name":           argument("For `kubespray`: the node's name in the inventory, which etcd's files bear. A worker needs none."),
		"control_plane_names": listArgument("For `kubespray`: the names of all control planes. `etcd-node` is also written under each, since kubeadm gives all API servers one path."),
		"format":              argument("`cloud-init` (default), `ignition` or `shell`."),
		"platform":            argument("Encodes the user-data for a cloud, and refuses it if it is over that cloud's limit: " + codeList(platforms) + "."),
		"base_config":         secret(argument("Your own cloud-config, Ignition config or shell script, in the same `format`, to merge the files into.")),
		"extra_files":         secretMap(mapArgument("More files, as absolute path to content. Their mode is 0644, or 0600 if they [hold a key, a token or a login](../guides/user-data.md#modes).")),
		"file_modes":          mapArgument("Other modes for paths in `extra_files`, such as `\"0755\"`."),
	}
}

func bundleOutputs() attributes {
	return attributes{
		"files":            secretMap(mapOutput("Every file, as absolute path to content.")),
		"user_data":        secret(output("The user-data, for an argument that takes text.")),
		"user_data_base64": secret(output("The user-data in base64, gzipped where the platform and the format allow.")),
		"renew_script":     secret(output("A shell script that brings a running node's files up to date, and restarts what reads them.")),
		"user_data_size":   schema.Int64Attribute{Computed: true, MarkdownDescription: "The bytes that count against the platform's limit; without a platform, those of `user_data_base64` before encoding."},
		"paths":            listOutput("The paths of `files`, sorted. For `for_each` on a first plan, use the function [`bundle_paths`](../functions/bundle_paths.md)."),
		"flags": schema.MapAttribute{
			ElementType: types.MapType{ElemType: types.StringType}, Computed: true,
			MarkdownDescription: "Component to flag (without dashes) to path, for the files in the bundle, as in `flags[\"kube-apiserver\"][\"client-ca-file\"]`.",
		},
		"ignore_preflight_errors": listOutput("Exactly the checks of `kubeadm join` that these files trip."),
		"ca_cert_hashes":          listOutput("The discovery hash of each trusted cluster CA."),
		"fingerprint":             output("A SHA-256 that changes exactly when a file does."),
		"warnings":                listOutput("What is allowed but probably unwise. The data source also reports each as a warning."),
		"expires_at":              output("When the first certificate in the bundle expires (RFC 3339)."),
		"inventory": schema.ListNestedAttribute{
			Computed: true, MarkdownDescription: "Every certificate in the bundle, in the order of `paths`.",
			NestedObject: inventoryItem(),
		},
	}
}

func inventoryItem() schema.NestedAttributeObject {
	return schema.NestedAttributeObject{Attributes: attributes{
		"path":    output("The file."),
		"subject": output("The certificate's subject."),
		"issuer":  output("Its issuer."),
		"names":   listOutput("Its DNS names and IP addresses."),
		"expiry":  output("When it expires (RFC 3339)."),
	}}
}

var inventoryItemType = sync.OnceValue(func() types.ObjectType { return objectType(inventoryItem().Attributes) })

func inventoryItemValue(cert rollout.Certificate) attr.Value {
	return types.ObjectValueMust(inventoryItemType().AttrTypes, map[string]attr.Value{
		"path": types.StringValue(cert.Path), "subject": types.StringValue(cert.Subject), "issuer": types.StringValue(cert.Issuer),
		"names": listValue(cert.Names), "expiry": timeValue(cert.Expiry),
	})
}

type bundleModel struct {
	bundleInputs
	bundleResult
}

type bundleInputs struct {
	partsModel
	Role              types.String `tfsdk:"role"`
	Layout            types.String `tfsdk:"layout"`
	NodeName          types.String `tfsdk:"node_name"`
	ControlPlaneNames types.List   `tfsdk:"control_plane_names"`
	Format            types.String `tfsdk:"format"`
	Platform          types.String `tfsdk:"platform"`
	BaseConfig        types.String `tfsdk:"base_config"`
	ExtraFiles        types.Map    `tfsdk:"extra_files"`
	FileModes         types.Map    `tfsdk:"file_modes"`
}

type bundleResult struct {
	Files                 types.Map    `tfsdk:"files"`
	UserData              types.String `tfsdk:"user_data"`
	UserDataBase64        types.String `tfsdk:"user_data_base64"`
	RenewScript           types.String `tfsdk:"renew_script"`
	UserDataSize          types.Int64  `tfsdk:"user_data_size"`
	Paths                 types.List   `tfsdk:"paths"`
	Flags                 types.Map    `tfsdk:"flags"`
	IgnorePreflightErrors types.List   `tfsdk:"ignore_preflight_errors"`
	CACertHashes          types.List   `tfsdk:"ca_cert_hashes"`
	Fingerprint           types.String `tfsdk:"fingerprint"`
	ExpiresAt             types.String `tfsdk:"expires_at"`
	Inventory             types.List   `tfsdk:"inventory"`
	Warnings              types.List   `tfsdk:"warnings"`
}

func (m *bundleInputs) request() bundle.Request {
	controlPlanes, _ := items(m.ControlPlaneNames)
	return bundle.Request{
		Layout: m.Layout.ValueString(), NodeName: m.NodeName.ValueString(), ControlPlaneNames: controlPlanes,
		Parts: m.parts(), Role: m.Role.ValueString(), Format: m.Format.ValueString(), Platform: m.Platform.ValueString(),
		BaseConfig: m.BaseConfig.ValueString(), ExtraFiles: entries(m.ExtraFiles), FileModes: entries(m.FileModes),
	}
}

func (m *bundleInputs) precheck(r *report) { r.checkBlamed(m.knownPart().Precheck()) }

// knownPart is the request without whatever cannot be judged while other parts are unknown.
func (m *bundleInputs) knownPart() bundle.Request {
	request := m.request()
	if m.Format.IsUnknown() {
		request.BaseConfig, request.Platform = "", ""
	}
	if m.Layout.IsUnknown() {
		request.NodeName, request.ControlPlaneNames = "", nil
	}
	if m.ExtraFiles.IsUnknown() {
		request.FileModes = nil
	}
	// An unknown key may turn out to be null.
	for name, key := range m.CAKeys.Elements() {
		if key.IsUnknown() {
			delete(request.CAKeys, name)
		}
	}
	return request
}

func (m *bundleModel) compute(_ context.Context, _ environment, r *report) {
	b, err := bundle.Build(m.request())
	if r.checkBlamed(err) {
		r.warnAll("Check the bundle", b.Warnings)
		m.bundleResult = newBundleResult(b)
	}
}

func newBundleResult(b *bundle.Bundle) bundleResult {
	var (
		paths     []string
		inventory []attr.Value
	)
	files, flags := map[string]string{}, map[string]attr.Value{}
	for _, file := range b.Files {
		paths, files[file.Path] = append(paths, file.Path), file.Content
		for _, cert := range file.Certs {
			inventory = append(inventory, inventoryItemValue(rollout.CertificateAt(file.Path, cert)))
		}
	}
	for component, named := range b.Flags() {
		flags[component] = mapValue(named)
	}
	return bundleResult{
		Files:                 mapValue(files),
		UserData:              types.StringValue(b.UserData.Text),
		UserDataBase64:        types.StringValue(b.UserData.Base64),
		RenewScript:           types.StringValue(node.RenewScript(b)),
		UserDataSize:          types.Int64Value(int64(b.UserData.Size)),
		Paths:                 listValue(paths),
		Flags:                 types.MapValueMust(types.MapType{ElemType: types.StringType}, flags),
		IgnorePreflightErrors: listValue(b.IgnorePreflightErrors),
		CACertHashes:          listValue(b.CAHashes),
		Fingerprint:           types.StringValue(b.Fingerprint()),
		ExpiresAt:             timeValue(b.ExpiresAt()),
		Inventory:             types.ListValueMust(inventoryItemType(), inventory),
		Warnings:              listValue(b.Warnings),
	}
}
