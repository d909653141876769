package adopt

import (
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// files are the whole configuration. The keys' directory has git ignore it by itself, so no other file of git's is touched.
func (a *adoption) files() ([]File, error) {
	files := []File{{Path: KeyDir + "/.gitignore", Content: "# The keys of the cluster's CAs. Keep them out of git.\n*\n"}, {Path: MainFile, Content: a.main()}}
	for _, r := range a.roots {
		if files = append(files, File{Path: r.certFile(), Content: r.Certs.PEM()}); !r.Key.IsZero() {
			files = append(files, File{Path: r.keyFile(), Content: r.Key.PEM(), IsKey: true})
		}
	}
	err := fs.WalkDir(a.Module, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(a.Module, path)
		files = append(files, File{Path: ModuleDir + "/" + path, Content: string(content)})
		return err
	})
	return files, err
}

func (a *adoption) main() string {
	file := hclwrite.NewEmptyFile()
	top := body{file.Body()}
	top.comment(fmt.Sprintf("Written by `k8spki adopt` from the cluster as it ran on %s. The first apply gives each node new certificates "+
		"under the CAs that it has, and later ones renew them. What is not named here stays as it is on the nodes.", a.Clock.Now().UTC().Format(time.DateOnly)), "")
	for _, list := range []struct {
		heading string
		remarks remarks
	}{{"To do before the first apply:", a.obstacles}, {"Not in this configuration:", a.left}} {
		for i, sentence := range list.remarks.sentences() {
			if i == 0 {
				top.comment("", "")
				top.comment(list.heading, "")
			}
			top.comment("- "+sentence+".", "  ")
		}
	}
	for _, write := range []func(body){a.writeRequirements, a.writeModule, a.writeRollout, a.writeOutputs} {
		top.AppendNewline()
		write(top)
	}
	return string(hclwrite.Format(file.Bytes()))
}

func (a *adoption) writeRequirements(top body) {
	provider := input.MapValue(input.Fields{"source": input.TextValue("k8spki/k8spki")})
	if a.Version != "" {
		provider = provider.With(input.TextValue(">= "+a.Version), "version")
	}
	top.block("terraform").block("required_providers").value("k8spki", provider)
}

func (a *adoption) writeModule(top body) {
	module := top.block("module", "cluster")
	module.comment("A copy of the module that came with the command. Replace it when you upgrade the provider.", "")
	module.value("source", input.TextValue("./"+ModuleDir+"/cluster"))
	group := func(comment string, names ...string) {
		names = slices.DeleteFunc(names, func(name string) bool { return a.variables.Get(name).IsNull() })
		if len(names) > 0 {
			module.paragraph(comment)
		}
		for _, name := range names {
			module.value(name, a.variables.Get(name))
		}
	}
	group("The API, and the names and ranges that its certificates must have.",
		"cluster_name", "layout", "endpoint", "api_port", "extra_sans", "service_cidrs", "cluster_domain")
	group("The first of a node's addresses is its own. Any other is a further name in its certificates.",
		"control_planes", "etcd_nodes", "etcd_endpoints", "workers")
	module.paragraph("The cluster exists, so no node is to found one.")
	module.value("init_node", input.Value{})
	group("Each node makes its own keys and keeps them, and the service-account key stays as it is.", "keys_on_nodes")
	group("As the present certificates are.", "key_algorithm", "validity_period")
	if a.hasSigner() {
		group("The control planes keep the CAs' keys, so the cluster goes on signing its kubelets' requests.", "deliver_ca_keys")
	}

	end, cas := a.roots[0].Certs[0].NotAfter, []string{}
	for _, r := range a.roots {
		read := func(file string) string { return `file("${path.module}/` + file + `")` }
		cas = append(cas, string(r.name)+" = "+object([]string{"cert_pem = " + read(r.certFile()), "private_key_pem = " + read(r.keyFile())}))
		if r.Certs[0].NotAfter.Before(end) {
			end = r.Certs[0].NotAfter
		}
	}
	module.paragraph(fmt.Sprintf("The cluster's own CAs. Every plan reads their keys from %s/, which git ignores, so keep a copy somewhere safe. "+
		"Nothing renews these CAs, and the first ends on %s: rotate them with ca_rotation before then.", KeyDir, end.UTC().Format(time.DateOnly)))
	module.expression("existing_cas", object(cas))
	group("The components' settings, as they are. Change one here, and the rollout brings it to the nodes.",
		"kubernetes_version", "pod_cidrs", "cluster_configuration", "kubelet_configuration", "kube_proxy_configuration")
}

func (a *adoption) writeRollout(top body) {
	rollout := top.block("resource", "k8spki_rollout", "this")
	rollout.expression("cluster", "module.cluster.rollout")
	rollout.paragraph("The system's ssh, as adopt ran it, so your own configuration applies. The last item is what it runs on a node.")
	rollout.value("command", input.TextsValue(a.Command...))

	hosts := input.Fields{}
	for _, n := range a.nodes {
		if slices.Index(n.addresses, n.Host) != 0 {
			hosts[n.Name] = input.TextValue(n.Host)
		}
	}
	if len(hosts) > 0 {
		rollout.paragraph("Where ssh finds these nodes, in place of their first addresses.")
		rollout.value("addresses", input.MapValue(hosts))
	}
	if a.accept != nil {
		rollout.paragraph("The list at the top of this file says why.")
		rollout.value("accept", input.TextsValue(input.Set(a.accept)...))
	}
}

func (a *adoption) writeOutputs(top body) {
	output := func(name, description, value string) {
		block := top.block("output", name)
		block.value("description", input.TextValue(description))
		block.expression("value", value)
	}
	output("next_renew_at", "An apply after this time renews the certificates that are due.", "k8spki_rollout.this.next_renew_at")
	top.AppendNewline()
	output("server", "The API's URL.", "module.cluster.server")
	top.AppendNewline()
	output("ca_cert", "The CAs that a client must trust. A rotation changes them.", "nonsensitive(module.cluster.cas.cluster.trusted_ca_pem)")
	if inventory := a.first.Layout.Inventory; inventory != nil {
		top.AppendNewline()
		output("kubespray_vars", "Give these to every run of "+inventory.Installer+", with --extra-vars.", "module.cluster.kubespray_vars")
	}
}
