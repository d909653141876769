package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// guardModel is how a resource that guards a cluster stops a plan. A provider's error also
// stops `terraform destroy`, which begins with an ordinary plan, while a failed postcondition
// only warns there. So a guard can leave the stopping to a postcondition.
type guardModel struct {
	Enforce   types.Bool   `tfsdk:"enforce"`
	Objection types.String `tfsdk:"objection"`
}

func guardAttributes() attributes {
	return attributes{
		"enforce": schema.BoolAttribute{Optional: true, MarkdownDescription: "Default `true`: a refused change is an error. With `false` the reason goes into `objection` instead, " +
			"for a `postcondition` to check. Unlike an error, a postcondition does not stand in the way of `terraform destroy`."},
		"objection": output("With `enforce = false`, why the plan must not be applied. Otherwise null."),
	}
}

// object reports err, if there is one, in the way that the configuration chose.
func (g *guardModel) object(r *report, attribute string, err error) {
	g.Objection = types.StringNull()
	if err != nil && g.Enforce.Equal(types.BoolValue(false)) {
		g.Objection = types.StringValue(err.Error() + ".")
	} else {
		r.check(attribute, err)
	}
}
