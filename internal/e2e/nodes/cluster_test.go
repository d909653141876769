//go:build nodes

package nodes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

func TestMain(m *testing.M) { lab.Main(m, "terraform", "tofu", "kubectl", "vault") }

// arguments are a module block's, as HCL.
type arguments map[string]string

// addresses maps node names to addresses.
type addresses map[string]string

// runKubeadm is the base_config that makes a node found or join the cluster.
const runKubeadm = `yamlencode({ runcmd = ["/etc/kubernetes/kubeadm.sh"] })`

// hcl writes nodes as the module takes them.
func (a addresses) hcl(baseConfig string) string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		entries = append(entries, fmt.Sprintf("%q = { addresses = [%q], base_config = %s }", name, a[name], baseConfig))
	}
	return "{ " + strings.Join(entries, ", ") + " }"
}

// cluster is the module under Terraform, and the nodes that boot from it.
type cluster struct {
	*lab.Lab
	t  *testing.T
	tf *acctest.Case

	etcdNodes, controlPlanes, workers addresses
	arguments                         arguments
	// beside is more configuration, next to the module block.
	beside string
	// lag is how far Terraform's clock is behind, so that what it issues has that much less to live.
	lag time.Duration

	// module is the outputs of the last apply, and admin its kubeconfig.
	module acctest.Module
	admin  acctest.Kubeconfig
}

// newCluster puts a balancer in front of the control planes, of which cp-1 founds the cluster.
// It applies nothing, and starts no node.
func newCluster(t *testing.T, controlPlanes, workers addresses) *cluster {
	t.Helper()
	c := &cluster{Lab: lab.New(t), t: t, tf: acctest.New(t, tfrun.Terraform), controlPlanes: controlPlanes, workers: workers}
	c.Balance(slices.Sorted(maps.Values(controlPlanes))...)
	c.arguments = arguments{
		"source": "MODULE", "cluster_name": `"lab"`, "endpoint": acctest.Quote(lab.APIName), "init_node": `"cp-1"`,
		"control_planes": controlPlanes.hcl(runKubeadm), "workers": workers.hcl(runKubeadm),
		"kubernetes_version": acctest.Quote(lab.KubernetesVersion), "cluster_configuration": "{ dns = { disabled = true } }",
	}
	return c
}

// configure writes the configuration, with changes that stay.
func (c *cluster) configure(changes arguments) {
	c.t.Helper()
	maps.Copy(c.arguments, changes)
	block := "module \"cluster\" {\n"
	for _, name := range slices.Sorted(maps.Keys(c.arguments)) {
		block += name + " = " + c.arguments[name] + "\n"
	}
	c.tf.Clock.Set(time.Now().Add(-c.lag))
	c.tf.Config(block+"}\n", acctest.ExposeWholeModule, c.beside)
}

// apply configures and applies.
func (c *cluster) apply(changes arguments) {
	c.t.Helper()
	c.configure(changes)
	c.tf.Must("apply", "-auto-approve")
	c.module = c.tf.Module()
	c.admin = acctest.SaveKubeconfig(c.t, c.module.Admin)
}

// boot starts every named node from its user-data, and waits until all are Ready. Control planes
// go one at a time, since etcd takes one new member at a time.
func (c *cluster) boot() {
	c.t.Helper()
	start := time.Now()
	var joining []*lab.Node
	for name, address := range c.etcdNodes {
		joining = append(joining, c.Start(name, c.module.UserData[name], address))
	}
	for _, node := range joining {
		node.WaitForCloudInit()
	}
	for i, name := range slices.Sorted(maps.Keys(c.controlPlanes)) {
		c.Start(name, c.module.UserData[name], c.controlPlanes[name]).WaitForCloudInit()
		if i == 0 {
			for name, address := range c.workers {
				joining = append(joining, c.Start(name, c.module.UserData[name], address))
			}
		}
	}
	for _, node := range joining {
		node.WaitForCloudInit()
	}
	c.waitUntilReady()
	c.t.Logf("%d nodes were Ready after %s", len(c.Nodes()), time.Since(start).Round(time.Second))
}

func (c *cluster) node(name string) *lab.Node {
	c.t.Helper()
	at := slices.IndexFunc(c.Nodes(), func(n *lab.Node) bool { return n.Name == name })
	if at < 0 {
		c.t.Fatalf("there is no node %s", name)
	}
	return c.Nodes()[at]
}

// kubeNodes are the lab's nodes but for the hosts of etcd, which are no Nodes.
func (c *cluster) kubeNodes() []*lab.Node {
	return slices.DeleteFunc(c.Nodes(), func(n *lab.Node) bool { return c.etcdNodes[n.Name] != "" })
}

// eventually waits for a condition that the cluster reaches by itself.
func (c *cluster) eventually(what string, try func() error) {
	c.t.Helper()
	err := controlplane.Poll(c.t.Context(), 4*time.Minute, func() error {
		err := try()
		if err != nil {
			time.Sleep(time.Second) // each try costs the nodes' processors
		}
		return err
	})
	if err != nil {
		c.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// kubectl runs a command as the module's administrator, until it succeeds.
func (c *cluster) kubectl(input string, args ...string) string {
	c.t.Helper()
	var text string
	c.eventually("kubectl "+strings.Join(args, " "), func() (err error) {
		text, err = c.admin.Try(c.t, input, args...)
		return err
	})
	return text
}

// waitUntilReady waits for every Node of the lab. One stays Ready for a while after its kubelet
// has lost the API, so each must also renew its lease.
func (c *cluster) waitUntilReady() {
	c.t.Helper()
	since := time.Now()
	for _, node := range c.kubeNodes() {
		c.kubectl("", "wait", "--for=condition=Ready", "--timeout=10s", "node/"+node.Name)
		c.eventually(node.Name+" to renew its lease", func() error {
			text := c.kubectl("", "get", "lease", "--namespace=kube-node-lease", node.Name, "--output=jsonpath={.spec.renewTime}")
			if renewed, err := time.Parse(time.RFC3339, text); err != nil || renewed.Before(since) {
				return fmt.Errorf("it was last renewed at %q", text)
			}
			return nil
		})
	}
}

// provePods runs a new pod on a node. It calls the API through its Service, with its own token and
// CA, and the API server fetches the answer from the kubelet, by `logs` and by `exec`.
func (c *cluster) provePods(node string) {
	c.t.Helper()
	const whoAmI = `d=/var/run/secrets/kubernetes.io/serviceaccount; h=$KUBERNETES_SERVICE_HOST; case $h in *:*) h=[$h]; esac
		curl --silent --show-error --fail --max-time 5 --cacert $d/ca.crt --header "Authorization: Bearer $(cat $d/token)" \
		--json '{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}' "https://$h/apis/authentication.k8s.io/v1/selfsubjectreviews"`
	const account = "system:serviceaccount:default:default"
	pod := fmt.Sprintf("proof-%d", time.Now().UnixMilli())
	c.kubectl("", "run", pod, "--image="+lab.ToolsImage, "--image-pull-policy=Never", fmt.Sprintf(`--overrides={"spec": {"nodeName": %q}}`, node),
		"--command", "--", "sh", "-c", "until "+whoAmI+"; do sleep 1; done; exec pause")
	c.eventually("the pod on "+node+" to log its name", func() error {
		if log := c.kubectl("", "logs", pod); !strings.Contains(log, account) {
			return fmt.Errorf("its log is %q", log)
		}
		return nil
	})
	fixture.Says(c.t, c.kubectl("", "exec", pod, "--", "sh", "-c", whoAmI), account)
	c.kubectl("", "delete", "pod", pod, "--wait=false")
}
