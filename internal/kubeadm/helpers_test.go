package kubeadm

import (
	"fmt"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

func parse(source string) input.Value { return fixture.Value(source) }

// show writes a value as YAML on one line, which parse reads back.
func show(v input.Value) string {
	var parts []string
	switch v.Kind() {
	case input.KindNone:
		if v.IsUnknown() {
			return "UNKNOWN"
		}
		return "null"
	case input.KindText:
		return fmt.Sprintf("%q", v.Text())
	case input.KindList:
		for _, item := range v.Items() {
			parts = append(parts, show(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case input.KindMap:
		for _, name := range v.Names() {
			parts = append(parts, fmt.Sprintf("%q: %s", name, show(v.Fields()[name])))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.Text()
}

// settings is two control planes and a worker. Each change is "path.to.setting: YAML", and
// several may stand in one string, with "; " between them.
func settings(changes ...string) input.Value {
	all := parse(`{
		files_revision: 2, cluster_name: prod, endpoint: api.example.com, init_node: cp-1, kubernetes_version: v1.34.3,
		control_planes: {cp-1: {addresses: [192.0.2.11]}, cp-2: {addresses: [192.0.2.12]}}, workers: {w-1: {addresses: [192.0.2.21]}}}`)
	for change := range strings.SplitSeq(strings.Join(changes, "; "), "; ") {
		if path, value, found := strings.Cut(change, ": "); found {
			path = strings.NewReplacer("CC.", userCluster+".", "NR.", userRegistration+".").Replace(path)
			all = all.With(parse(value), splitPath(path)...)
		}
	}
	return all
}

const withPool = `deliver_ca_keys: true; worker_pools.pool.token: abcdef.0123456789abcdef; ca_cert_hashes: ["sha256:0000000000000000000000000000000000000000000000000000000000000000"]`

func mustRender(t fixture.T, changes ...string) Files {
	t.Helper()
	files, err := Render(settings(changes...))
	fixture.OK(t, err)
	return files
}

// own is the last document of a node, which is the one about itself.
func (f Files) own(node string) input.Value {
	documents := f.Nodes.Get(node, "documents").Items()
	return documents[len(documents)-1]
}

// renderAnyway also gives the files of settings that are refused.
func renderAnyway(changes ...string) (*cluster, Files) {
	return render(fixture.Must(settingsType().Decode("", settings(changes...))))
}
