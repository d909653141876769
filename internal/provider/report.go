package provider

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// report collects the diagnostics of one call.
type report struct{ diag.Diagnostics }

// attributePath is the path of "ca" for "ca.cert_pem". Terraform can point at a top-level
// argument, but for anything inside one it shows only the resource's first line.
func attributePath(name string) path.Path {
	root, _, _ := strings.Cut(name, ".")
	return path.Root(root)
}

// check reports err, if there is one, against an attribute, and returns whether there was none.
func (r *report) check(attribute string, err error) bool {
	if err != nil {
		r.AddAttributeError(attributePath(attribute), "Invalid "+attribute, err.Error()+".")
	}
	return err == nil
}

func (r *report) refuse(attribute, format string, args ...any) {
	r.check(attribute, fmt.Errorf(format, args...))
}

// checkBlamed is check for errors that name their own attribute, or have none.
func (r *report) checkBlamed(err error) bool {
	if blamed, ok := errors.AsType[*input.Error](err); ok {
		return r.check(blamed.Input, err)
	}
	if err != nil {
		r.AddError("k8spki could not finish", err.Error()+".")
	}
	return err == nil
}

// warnAll reports warnings whose text starts with what they are about. Terraform folds
// warnings with equal summaries, so that goes into the summary.
func (r *report) warnAll(summary string, warnings []string) {
	for _, warning := range warnings {
		if file, _, found := strings.Cut(warning, ": "); found && strings.HasPrefix(file, "/") {
			r.AddWarning(summary+": "+file, warning+".")
		} else {
			r.AddWarning(summary, warning+".")
		}
	}
}

// addDecision reports what the user must be told of a decision.
func (r *report) addDecision(d credential.Decision) {
	for _, refusal := range d.Refusals {
		attribute := refusal.Arguments[0]
		r.AddAttributeError(attributePath(attribute), cmp.Or(refusal.Summary, "Invalid "+attribute), refusal.Text+".")
	}
	for _, warning := range d.Warnings {
		r.AddWarning(warning.Summary, warning.Text)
	}
}
