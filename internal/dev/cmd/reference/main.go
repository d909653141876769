// Command reference prints the page of the cluster module's inputs and outputs. `make docs` runs it.
package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"strings"
	"text/template"

	"github.com/hashicorp/terraform-config-inspect/tfconfig"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

//go:embed page.md.tmpl
var page string

func main() {
	log.SetFlags(0)
	if err := write(os.Stdout, checkout.Module(), cluster.Variables()); err != nil {
		log.Fatal(err)
	}
}

func write(out io.Writer, dir string, types objectTypes) error {
	module, diagnostics := tfconfig.LoadModule(dir)
	if diagnostics.HasErrors() {
		return diagnostics
	}
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"described": described, "kind": types.kind, "fields": types.fields, "default": defaultOf,
	}).Parse(page)).Execute(out, module)
}

func described(name, description string) (string, error) {
	if description == "" {
		return "", fmt.Errorf("%s has no description", name)
	}
	return strings.Join(strings.Fields(description), " "), nil
}

var objectBody = regexp.MustCompile(`\(\{.*\}\)`)

// objectTypes are those of the variables that the module declares as `any`, and the provider checks.
type objectTypes input.Attributes

// kind is a type without its object's fields.
func (types objectTypes) kind(v *tfconfig.Variable) string {
	if t, has := types[v.Name]; has {
		return objectBody.ReplaceAllString(t.String(), "")
	}
	return cmp.Or(v.Type, "any")
}

// fields lists those of a type's object.
func (types objectTypes) fields(v *tfconfig.Variable) []string {
	var list []string
	t := types[v.Name]
	for _, name := range t.Names() {
		list = append(list, fmt.Sprintf("`%s` (`%s`)", name, t.Attributes()[name].AsAttribute()))
	}
	return list
}

// defaultOf is empty for null, whose meaning is the description's to give.
func defaultOf(v *tfconfig.Variable) (string, error) {
	text, err := json.Marshal(v.Default)
	return strings.TrimPrefix(string(text), "null"), err
}
