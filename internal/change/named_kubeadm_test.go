package change_test

import (
	"cmp"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// byRealKubeadm returns the manifests and the kubelet's configuration that kubeadm writes for some fields, by path.
func byRealKubeadm(t *testing.T, address, cluster, kubelet string) map[string]string {
	t.Helper()
	dir := t.TempDir()
	config := "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nlocalAPIEndpoint: {advertiseAddress: '" + address + "'}\nnodeRegistration: {name: node-1, criSocket: 'unix://" + dir + "/none'}\n" +
		"---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nclusterName: prod\nkubernetesVersion: v1.34.3\n" + cluster +
		"\n---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" + kubelet
	fixture.OK(t, os.WriteFile(filepath.Join(dir, "in"), []byte(config), 0o600))
	for _, phase := range []string{"control-plane all", "etcd local", "kubelet-start"} {
		command := exec.CommandContext(t.Context(), fixture.Program(t, "kubeadm"), strings.Fields("init phase "+phase+" --dry-run --config in")...)
		command.Dir, command.Env = dir, []string{"KUBEADM_INIT_DRYRUN_DIR=" + dir}
		if said, err := command.CombinedOutput(); err != nil {
			t.Fatalf("kubeadm %s: %v\n%s", phase, err, said)
		}
	}
	files := map[string]string{}
	for _, file := range []string{manifest("etcd"), manifest("kube-apiserver"), manifest("kube-controller-manager"), manifest("kube-scheduler"), layout.KubeletConfig} {
		files[file] = strings.ReplaceAll(string(fixture.Must(os.ReadFile(filepath.Join(dir, path.Base(file))))), dir, "")
	}
	return files
}

// inAnyOrder is a YAML document whose lists are sorted.
func inAnyOrder(t *testing.T, text string) string {
	var document any
	fixture.OK(t, yaml.Unmarshal([]byte(text), &document))
	var sorted func(any)
	sorted = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, field := range value {
				sorted(field)
			}
		case []any:
			for _, item := range value {
				sorted(item)
			}
			slices.SortFunc(value, func(a, b any) int {
				return cmp.Compare(string(fixture.Must(yaml.Marshal(a))), string(fixture.Must(yaml.Marshal(b))))
			})
		}
	}
	sorted(document)
	return string(fixture.Must(yaml.Marshal(document)))
}

// kubeadmScene is a control plane whose settings are all that a decision is about.
func kubeadmScene(t *testing.T, files map[string]string) *scene {
	c := newScene(t, layout.ControlPlane)
	c.wanted.Peers.SignerOff = true
	for file, text := range files {
		c.put(file, text)
	}
	return c
}

func TestAnEditedManifestIsTheOneThatKubeadmWrites(t *testing.T) {
	t.Parallel()
	const cluster = `
apiServer:
  extraArgs: [{name: audit-policy-file, value: "/etc/a b/$x'y\"z: #"}, {name: authorization-config, value: /etc/a}, {name: runtime-config, value: b=true}, {name: runtime-config, value: a=true}, {name: enable-admission-plugins, value: ""}]
  extraVolumes: [{name: audit, hostPath: /srv/a, mountPath: /etc/a, readOnly: true, pathType: File}, {name: ca-certs, hostPath: /srv/certs, mountPath: /etc/ssl/certs}]
  extraEnvs: [{name: A, value: "yes"}, {name: B, value: "010"}]
controllerManager:
  extraArgs: [{name: bind-address, value: 0.0.0.0}, {name: controllers, value: "*"}]
  extraVolumes: [{name: flexvolume-dir, hostPath: /opt/flex, mountPath: /opt/flex}]
scheduler:
  extraArgs: [{name: bind-address, value: 192.0.2.11}]
  extraVolumes: [{name: kubeconfig, hostPath: /etc/kubernetes/scheduler.conf, mountPath: /etc/kubernetes/scheduler.conf}]
etcd:
  local:
    extraArgs: [{name: listen-metrics-urls, value: "http://0.0.0.0:2390"}, {name: snapshot-count, value: "5000"}]
    extraEnvs: [{name: GOGC, value: "50"}]`
	plain, set := byRealKubeadm(t, nodeAddress, "", ""), byRealKubeadm(t, nodeAddress, cluster, "")
	c := kubeadmScene(t, plain)
	for _, step := range []struct {
		cluster string
		want    map[string]string
	}{{cluster, set}, {"{}", plain}} {
		c.name(input.Fields{"cluster_configuration": fixture.Value(step.cluster)})
		c.settles()
		for file, want := range step.want {
			fixture.Equal(t, file, inAnyOrder(t, c.read(file)), inAnyOrder(t, want))
		}
	}
}

func TestANodeThatKubeadmGaveItsSettingsRestartsNothing(t *testing.T) {
	t.Parallel()
	const (
		cluster = `
apiServer:
  extraArgs: [{name: runtime-config, value: b=true}, {name: runtime-config, value: a=true}, {name: authorization-mode, value: "Node,RBAC"}]
  extraVolumes: [{name: audit, hostPath: /srv/a, mountPath: /etc/a}]
  extraEnvs: [{name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}, {name: EMPTY, value: ""}]`
		kubelet = `
maxPods: 50
syncFrequency: 1m
readOnlyPort: 0
podsPerCore: 0
evictionMaxPodGracePeriod: 0
protectKernelDefaults: false
serverTLSBootstrap: false
enableContentionProfiling: false
kernelMemcgNotification: false
runOnce: false
failSwapOn: false
podPidsLimit: 3000000000
memoryThrottlingFactor: 0.8
clusterDNS: [169.254.20.10]
evictionHard: {memory.available: 5%}
featureGates: {}`
	)
	c := kubeadmScene(t, byRealKubeadm(t, nodeAddress, cluster, kubelet))
	c.name(input.Fields{"cluster_configuration": fixture.Value(cluster), "kubelet_configuration": fixture.Value(kubelet)})
	d := c.settles()
	fixture.Equal(t, "the changes", changes(d), "")
	fixture.Says(t, c.read(node.SettingsRecord), "maxPods", "GOMAXPROCS")
}

func TestKubeadmsOwnValuesAreKnown(t *testing.T) {
	t.Parallel()
	for address, basis := range map[string]kubeadm.Basis{
		nodeAddress: {Name: "prod", Domain: "example.internal", Services: "10.100.0.0/16", Pods: "10.244.0.0/16"},
		"fd00::11":  {Name: "prod", Domain: "cluster.local", Services: "fd00:1::/112"},
	} {
		files := byRealKubeadm(t, address, "networking: {dnsDomain: "+basis.Domain+", serviceSubnet: '"+basis.Services+"', podSubnet: '"+basis.Pods+"'}", "")
		for _, component := range kubeadm.Pods() {
			m := fixture.Must(node.ParseManifest("", files[manifest(string(component))]))
			own := basis.OwnFlags(component, address)
			for _, flag := range node.ParseFlags(m.Words()) {
				if kubeadm.WhyFixed(component, kubeadm.FlagKind, flag.Name, "") == "" && !strings.HasPrefix(flag.Name, "cluster-signing-") {
					fixture.Equal(t, string(component)+"'s "+flag.Name, own[flag.Name], flag.Value)
				}
			}
			var pod struct {
				Spec struct{ Volumes []struct{ Name string } }
			}
			fixture.OK(t, yaml.Unmarshal([]byte(files[manifest(string(component))]), &pod))
			for _, volume := range pod.Spec.Volumes {
				// etcd takes no extraVolumes.
				if want, _ := m.Volume(volume.Name); component != layout.Etcd {
					got, _ := kubeadm.OwnVolume(component, volume.Name)
					fixture.Equal(t, string(component)+"'s volume", got, want)
				}
			}
		}
		config := fixture.Must(yamldoc.Parse(files[layout.KubeletConfig]))
		edit := basis.OwnKubeletFields(false).Edit(layout.Kubelet, config, nil, nil)
		fixture.Equal(t, "the kubelet's fields that kubeadm has otherwise", slices.Concat(edit.Set, edit.Fixed), nil)
	}
}
