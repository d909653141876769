package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// clusterBundleFunction is the bundle without an instance in state. Terraform copies the
// whole state for every instance that it reads, which is what makes large clusters slow.
// And unlike a data source, a function is also called while some of its input is unknown.
func clusterBundleFunction() function.Function {
	arguments, results := objectType(merge(partsAttributes(), bundleArguments())), objectType(bundleOutputs())
	return pureFunction[types.Dynamic, types.Object]{
		name:    "cluster_bundle",
		summary: "Bundle one node's files, storing nothing",
		description: "Does what the data source `k8spki_cluster_bundle` does, and returns its outputs as one object. It adds nothing to the state, " +
			"which keeps plans fast with hundreds of nodes, and it checks the rest of its input while certificates are still unknown. " +
			"Its `paths` and the keys of its `files` are known then too, unless a CA's key or the service-account key is not; [`bundle_paths`](bundle_paths.md) knows them even so. " +
			"A function cannot warn, so check its `warnings`; and its whole result is sensitive if any input is.",
		// Not an object type, all of whose attributes every caller would have to write, future ones too.
		parameter: function.DynamicParameter{Name: "node", AllowUnknownValues: true, MarkdownDescription: "An object with the data source's arguments."},
		result:    function.ObjectReturn{AttributeTypes: results.AttrTypes},
		call: func(ctx context.Context, node types.Dynamic) (types.Object, error) {
			result, err := callBundle(ctx, node, arguments, results)
			return result, withBlame(err)
		},
	}
}

// bundlePathsFunction is for for_each, which takes no key that is unknown.
func bundlePathsFunction() function.Function {
	arguments := objectType(merge(partsAttributes(), bundleArguments()))
	return pureFunction[types.Dynamic, types.List]{
		name:    "bundle_paths",
		summary: "List a bundle's paths before its certificates exist",
		description: "Returns the `paths` of `cluster_bundle` or of the data source `k8spki_cluster_bundle`, given the same arguments. They are known on a first plan, " +
			"and so fit `for_each`. A CA's key or the service-account key that is still unknown counts as given. " +
			"Terraform makes any function's result sensitive if an input is, so pass this one through `nonsensitive`.",
		parameter: function.DynamicParameter{Name: "node", AllowUnknownValues: true, MarkdownDescription: "An object with the data source's arguments."},
		result:    function.ListReturn{ElementType: types.StringType},
		call: func(ctx context.Context, node types.Dynamic) (types.List, error) {
			paths := types.ListUnknown(types.StringType)
			in, raw, err := readBundle(ctx, node, arguments)
			if err == nil && raw.IsKnown() && in.namesKnown() {
				var known []string
				known, err = in.paths()
				paths = listValue(known)
			}
			return paths, withBlame(err)
		},
	}
}

func withBlame(err error) error {
	if blamed, ok := errors.AsType[*input.Error](err); ok {
		return fmt.Errorf("%s: %w", blamed.Input, err)
	}
	return err
}

// bundleParameter leaves it to package bundle to say which CAs are missing.
func bundleParameter() schema.Attribute {
	return schema.SingleNestedAttribute{Required: true, Attributes: merge(partsAttributes(), bundleArguments(), attributes{"ca_certs": mapArgument("")})}
}

// readBundle also returns the argument in the form of its type. While that is unknown, the inputs are empty.
func readBundle(ctx context.Context, node types.Dynamic, arguments types.ObjectType) (in bundleInputs, raw tftypes.Value, err error) {
	if raw, err = decodeStrictly(ctx, "node", bundleParameter(), node); err == nil && raw.IsKnown() {
		err = readObject(ctx, arguments, raw, &in)
	}
	return in, raw, err
}

func callBundle(ctx context.Context, node types.Dynamic, arguments, results types.ObjectType) (types.Object, error) {
	unknown := types.ObjectUnknown(results.AttrTypes)
	in, raw, err := readBundle(ctx, node, arguments)
	if err != nil || !raw.IsKnown() {
		return unknown, err
	}
	if !raw.IsFullyKnown() {
		// An unknown key may turn out to be null, and a result must not take back what it knew.
		if err := in.knownPart().Precheck(); err != nil || !in.namesKnown() || in.keysPending() {
			return unknown, err
		}
		paths, err := in.paths()
		if err != nil {
			return unknown, err
		}
		return writeObject(ctx, results, pendingBundleResult(paths))
	}
	b, err := bundle.Build(in.request())
	if err != nil {
		return unknown, err
	}
	return writeObject(ctx, results, newBundleResult(b))
}

// namesKnown reports whether all is known that decides the paths, but for keysPending.
func (m *bundleInputs) namesKnown() bool {
	if _, pending := items(m.ControlPlaneNames); pending || anyUnknown(m.Role, m.Layout, m.NodeName, m.CAKeys, m.ExtraFiles, m.Certificates, m.Kubeconfigs) {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(m.Certificates.Elements(), m.Kubeconfigs.Elements()), func(item attr.Value) bool {
		object, _ := item.(types.Object)
		return childString(object, "profile").IsUnknown()
	})
}

func (m *bundleInputs) keysPending() bool {
	return m.ServiceAccountKey.IsUnknown() || anyUnknown(slices.Collect(maps.Values(m.CAKeys.Elements()))...)
}

// paths takes what is unknown for given.
func (m *bundleInputs) paths() ([]string, error) {
	request := m.request()
	if m.ServiceAccountKey.IsUnknown() {
		request.ServiceAccountKey = "unknown"
	}
	return request.Paths()
}

// pendingBundleResult knows only the paths.
func pendingBundleResult(paths []string) bundleResult {
	text, list := types.StringUnknown(), types.ListUnknown(types.StringType)
	files := make(map[string]attr.Value, len(paths))
	for _, path := range paths {
		files[path] = text
	}
	return bundleResult{
		Paths: listValue(paths), Files: types.MapValueMust(types.StringType, files),
		UserData: text, UserDataBase64: text, RenewScript: text, Fingerprint: text, ExpiresAt: text, UserDataSize: types.Int64Unknown(),
		IgnorePreflightErrors: list, CACertHashes: list, Warnings: list,
		Flags: types.MapUnknown(types.MapType{ElemType: types.StringType}), Inventory: types.ListUnknown(inventoryItem().Type()),
	}
}
