package provider

import (
	"maps"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// attributes describe a resource, a data source or an ephemeral resource alike: the
// framework gives each its own types, but they all satisfy one interface.
type attributes = map[string]schema.Attribute

func merge(sets ...attributes) attributes {
	all := attributes{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

func required(description string) schema.StringAttribute {
	return schema.StringAttribute{Required: true, MarkdownDescription: description}
}

func argument(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description}
}

func output(description string) schema.StringAttribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func secret(attribute schema.StringAttribute) schema.StringAttribute {
	attribute.Sensitive = true
	return attribute
}

// signingKey is an argument that is used and never stored. Only a managed resource has
// state, and so only there can it be write-only.
func signingKey(description string, stored bool) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, WriteOnly: stored, MarkdownDescription: description}
}

func listArgument(description string) schema.ListAttribute {
	return schema.ListAttribute{ElementType: types.StringType, Optional: true, MarkdownDescription: description}
}

func listOutput(description string) schema.ListAttribute {
	return schema.ListAttribute{ElementType: types.StringType, Computed: true, MarkdownDescription: description}
}

func mapArgument(description string) schema.MapAttribute {
	return schema.MapAttribute{ElementType: types.StringType, Optional: true, MarkdownDescription: description}
}

func mapOutput(description string) schema.MapAttribute {
	return schema.MapAttribute{ElementType: types.StringType, Computed: true, MarkdownDescription: description}
}

func secretMap(attribute schema.MapAttribute) schema.MapAttribute {
	attribute.Sensitive = true
	return attribute
}

// codeList writes names as Markdown code.
func codeList[S ~string](names []S) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "`" + string(name) + "`"
	}
	return strings.Join(quoted, ", ")
}
