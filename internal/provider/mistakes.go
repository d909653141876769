package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// mistake is an attribute that is declared only to be refused. It is for objects that cannot be
// strict: those that are stored but for a write-only key, which a value without a type cannot be,
// and a data source's, whose stored state Terraform could not read under another type.
//
// No resource that may stand for the object may have an attribute of the same name.
type mistake struct {
	schema.StringAttribute
	// meant is the attribute to write instead, if it is one of the same object.
	meant string
}

// mistakesFor declares the names that people write for an attribute.
func mistakesFor(meant string, names ...string) attributes {
	set := attributes{}
	for _, name := range names {
		m := misplaced("write " + meant)
		m.meant = meant
		set[name] = m
	}
	return set
}

// misplaced is an attribute for which the object has no place at all.
func misplaced(remedy string) mistake {
	return mistake{StringAttribute: schema.StringAttribute{
		Optional: true, MarkdownDescription: "Always refused; " + remedy + ".", Validators: []validator.String{mistakeValidator(remedy)},
	}}
}

type mistakeValidator string

func (mistakeValidator) Description(context.Context) string { return "must be left out" }

func (v mistakeValidator) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v mistakeValidator) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if !req.ConfigValue.Equal(types.StringNull()) {
		root := req.Path.Steps()[0].String()
		var r report
		r.check(root, fmt.Errorf("%s: there is no such attribute; %s", req.Path, v))
		resp.Diagnostics = r.Diagnostics
	}
}

// neededAttributes refuses an item of a list that lacks one of them, as it does once Terraform has
// dropped a misspelt one. Terraform would hold Required against an item that is still unknown.
type neededAttributes []string

func (neededAttributes) Description(context.Context) string {
	return "must have its required attributes"
}

func (v neededAttributes) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v neededAttributes) ValidateObject(_ context.Context, req validator.ObjectRequest, resp *validator.ObjectResponse) {
	var r report
	for _, name := range v {
		if given(req.ConfigValue) && childString(req.ConfigValue, name).IsNull() {
			r.refuse(req.Path.Steps()[0].String(), "%s.%s: it is required; set it, or check its spelling", req.Path, name)
		}
	}
	resp.Diagnostics = r.Diagnostics
}
