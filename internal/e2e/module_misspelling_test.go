package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-config-inspect/tfconfig"

	clusters "github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// slip is a value with one misspelt attribute, and what its refusal must say.
type slip struct{ hcl, phrase string }

var collection = regexp.MustCompile(`(list|map)\(`)

// slipsIn misspells each attribute of a type in turn, at every depth.
func slipsIn(t input.Type, path string) []slip {
	around, _, _ := strings.Cut(t.String(), "object(")
	frame := "%s"
	for _, kind := range collection.FindAllStringSubmatch(around, -1) {
		if kind[1] == "list" {
			frame, path = fmt.Sprintf(frame, "[%s]"), path+"[0]"
		} else {
			// "cluster" is a valid name for a node, and for a CA.
			frame, path = fmt.Sprintf(frame, "{ cluster = %s }"), path+`["cluster"]`
		}
	}
	var slips []slip
	for _, name := range t.Names() {
		typed := name + name[len(name)-1:]
		slips = append(slips, slip{fmt.Sprintf(frame, `{ `+typed+` = "x" }`), fmt.Sprintf("%s.%s: there is no such attribute; write %s", path, typed, name)})
		for _, inner := range slipsIn(t.Attributes()[name], path+"."+name) {
			slips = append(slips, slip{fmt.Sprintf(frame, "{ "+name+" = "+inner.hcl+" }"), inner.phrase})
		}
	}
	return slips
}

// kubeadmSlips are for the variables that hold another program's documents. Package kubeadm's tests go through their fields.
func kubeadmSlips() map[string][]slip {
	return map[string][]slip{
		"cluster_configuration":    {{`{ apiserver = {} }`, "cluster_configuration.apiserver"}},
		"node_registration":        {{`{ crisocket = "x" }`, "node_registration.crisocket"}},
		"kubelet_configuration":    {{`{ maxpods = 1 }`, "kubelet_configuration.maxpods"}},
		"kube_proxy_configuration": {{`{ Mode = "ipvs" }`, "kube_proxy_configuration.Mode"}},
	}
}

func TestNoVariableOfTheModuleDropsAMisspeltAttribute(t *testing.T) {
	t.Parallel()
	module, diagnostics := tfconfig.LoadModule(checkout.Module())
	fixture.OK(t, diagnostics.Err())
	slips := kubeadmSlips()
	for name, declared := range clusters.Variables() {
		slips[name] = slipsIn(declared, name)
	}
	for name, variable := range module.Variables {
		if strings.Contains(variable.Type, "object(") {
			t.Errorf("%s has an object type, from which Terraform drops what it does not know; make it any, and add its type to cluster.Variables", name)
		}
		if free := variable.Type == "" || strings.Contains(variable.Type, "any"); free && len(slips[name]) == 0 {
			t.Errorf("%s takes any value, and nothing checks its attributes; add its type to cluster.Variables", name)
		}
	}

	// One plan shows every refusal. Each variable has a block of its own, since one instance's error stops the later steps of all.
	var blocks, phrases []string
	for _, name := range slices.Sorted(maps.Keys(slips)) {
		values := map[string]string{}
		for i, slip := range slips[name] {
			values[fmt.Sprint("slip-", i)], phrases = slip.hcl, append(phrases, slip.phrase)
		}
		forEach := "{\n"
		for key, hcl := range values {
			forEach += key + " = " + hcl + "\n"
		}
		text := strings.TrimSuffix(cluster(arguments{"for_each": forEach + "}", "workers": "{}", "init_node": `"cp-1"`}, arguments{name: "each.value"}), acctest.ExposeModule)
		blocks = append(blocks, strings.Replace(text, `module "cluster"`, fmt.Sprintf("module %q", name), 1))
	}
	c := acctest.New(t, tfrun.Terraform)
	c.Config(blocks...)
	c.Refuses(phrases...)
}
