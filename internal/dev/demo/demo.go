// Package demo boots a real control plane from what the provider issues, and then gives
// its API a new name. `make demo` shows it, and an end-to-end test runs it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

const configuration = `
variable "extra_sans" {
  type    = list(string)
  default = []
}

module "cluster" {
  source         = %q
  cluster_name   = "demo"
  endpoint       = "127.0.0.1:%[2]d"
  api_port       = %[2]d
  control_planes = { cp-1 = { addresses = ["127.0.0.1"] } }
  workers        = { worker-1 = {} }
  init_node      = "cp-1"
  extra_sans     = var.extra_sans
}

output "cluster" {
  value     = module.cluster
  sensitive = true
}
`

// newName really resolves to the server, so that reaching it takes no trick.
const newName = "localhost"

type outputs struct {
	UserData     map[string]string             `json:"user_data_base64"`
	RenewScripts map[string]string             `json:"renew_scripts"`
	Flags        map[string]controlplane.Flags `json:"flags"`
	Admin        string                        `json:"admin_kubeconfig"`
}

type demo struct {
	out       io.Writer
	dir       string
	port      int
	workspace *tfrun.Workspace
	outputs   outputs
	node      *controlplane.Node
	cluster   *controlplane.Cluster
}

// Run tells the story on out. It leaves no process and no file behind.
func Run(ctx context.Context, out io.Writer) error {
	if _, err := toolbox.Require("terraform", "kubectl", controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager, controlplane.Scheduler); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "k8spki-demo-")
	if err != nil {
		return err
	}
	d := &demo{out: out, dir: dir}
	defer func() {
		if d.cluster != nil {
			d.cluster.Stop()
		}
		_ = os.RemoveAll(dir)
	}()
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Build the provider, and apply the cluster module with Terraform", d.apply},
		{"Unpack cp-1's user-data, and boot a control plane from it on loopback", d.boot},
		{"Log in as the administrator", d.useAdmin},
		{"Register a node with the kubelet's identity", d.useKubelet},
		{"See both controllers hold their leases", d.showLeases},
		{"Add the API name " + newName + ", and read the plan", d.planNewName},
		{"Apply, renew the running node, and reach it under the new name", d.useNewName},
	} {
		_, _ = fmt.Fprintf(out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintln(out, "\nDone. Stopping the servers, and removing the scratch directory.")
	return nil
}

func (d *demo) show(text string) {
	for line := range strings.Lines(strings.TrimSpace(text) + "\n") {
		_, _ = fmt.Fprint(d.out, strings.TrimRight("   "+line, " \n")+"\n")
	}
}

// showLines shows the lines of text that hold any of the marks.
func (d *demo) showLines(text string, marks ...string) {
	for line := range strings.Lines(text) {
		for _, mark := range marks {
			if strings.Contains(line, mark) {
				d.show(line)
				break
			}
		}
	}
}

func (d *demo) kubectl(ctx context.Context, kubeconfig, input string, args ...string) error {
	d.show("$ kubectl " + strings.Join(args, " "))
	text, err := controlplane.Kubectl(ctx, kubeconfig, input, args...)
	if err == nil {
		d.show(text)
	}
	return err
}

func (d *demo) admin() string { return filepath.Join(d.workspace.Dir, "admin.conf") }

func (d *demo) apply(ctx context.Context) (err error) {
	mirror := filepath.Join(d.dir, "mirror")
	if err := (install.Build{Source: checkout.Path(), Version: "0.0.1", Platform: install.Platform}).Into(ctx, mirror); err != nil {
		return err
	}
	if d.port, err = controlplane.FreePort(ctx); err != nil {
		return err
	}
	if d.workspace, err = tfrun.New(tfrun.Terraform, filepath.Join(d.dir, "terraform"), mirror); err != nil {
		return err
	}
	if err := d.workspace.Write("main.tf", fmt.Sprintf(configuration, checkout.Module(), d.port)); err != nil {
		return err
	}
	if _, err := d.workspace.Run(ctx, "init"); err != nil {
		return err
	}
	return d.applyAndRead(ctx, "-auto-approve")
}

func (d *demo) applyAndRead(ctx context.Context, argument string) error {
	text, err := d.workspace.Run(ctx, "apply", argument)
	if err != nil {
		return err
	}
	d.showLines(text, "Apply complete")
	if d.outputs, err = tfrun.Output[outputs](d.workspace, "cluster"); err != nil {
		return err
	}
	return d.workspace.Write("admin.conf", d.outputs.Admin)
}

func (d *demo) boot(ctx context.Context) (err error) {
	d.node = &controlplane.Node{Name: "cp-1", Address: "127.0.0.1", Root: filepath.Join(d.dir, "cp-1"), Flags: d.outputs.Flags["cp-1"]}
	if err := controlplane.Unpack(d.outputs.UserData["cp-1"], d.node.Root); err != nil {
		return err
	}
	components := []string{controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager, controlplane.Scheduler}
	start := time.Now()
	if d.cluster, err = controlplane.Start(ctx, d.port, []*controlplane.Node{d.node}, components...); err != nil {
		return err
	}
	d.show(fmt.Sprintf("%s are healthy after %.0f s", strings.Join(components, ", "), time.Since(start).Seconds()))
	return d.node.GrantAdmins(ctx)
}

func (d *demo) useAdmin(ctx context.Context) error {
	return errors.Join(d.kubectl(ctx, d.admin(), "", "auth", "whoami"), d.kubectl(ctx, d.admin(), "", "get", "namespaces"))
}

func (d *demo) useKubelet(ctx context.Context) error {
	kubelet := d.node.Path(d.node.Flags["kubelet"]["kubeconfig"])
	node := func(name string) string {
		return `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "` + name + `"}}`
	}
	if err := errors.Join(d.kubectl(ctx, kubelet, "", "auth", "whoami"), d.kubectl(ctx, kubelet, node("cp-1"), "create", "-f", "-")); err != nil {
		return err
	}
	_, err := controlplane.Kubectl(ctx, kubelet, node("worker-1"), "create", "-f", "-")
	return d.expectRefusal("As any other node it is refused:", err, "is not allowed to modify node")
}

// expectRefusal shows an error that must have happened, for the given reason.
func (d *demo) expectRefusal(title string, err error, reason string) error {
	if err == nil || !strings.Contains(err.Error(), reason) {
		return errors.Join(fmt.Errorf("expected a refusal that says %q", reason), err)
	}
	d.show(title + " …" + err.Error()[strings.LastIndex(err.Error(), reason):])
	return nil
}

func (d *demo) showLeases(ctx context.Context) error {
	args := []string{"--namespace=kube-system", "get", "leases", controlplane.ControllerManager, controlplane.Scheduler}
	err := controlplane.Poll(ctx, time.Minute, func() error {
		holders, err := controlplane.Kubectl(ctx, d.admin(), "", append(args, "--output=jsonpath={.items[*].spec.holderIdentity}")...)
		if err == nil && len(strings.Fields(holders)) != 2 {
			err = fmt.Errorf("the leases are held by %q", holders)
		}
		return err
	})
	return errors.Join(err, d.kubectl(ctx, d.admin(), "", args...))
}

func (d *demo) underNewName() []string {
	return []string{fmt.Sprintf("--server=https://%s:%d", newName, d.port), "get", "--raw=/readyz"}
}

func (d *demo) planNewName(ctx context.Context) error {
	_, err := controlplane.Kubectl(ctx, d.admin(), "", d.underNewName()...)
	if err := d.expectRefusal("So far the name fails:", err, "certificate is valid for"); err != nil {
		return err
	}
	text, err := d.workspace.Run(ctx, "plan", "-out=plan", `-var=extra_sans=["`+newName+`"]`)
	d.showLines(text, "must be replaced", "Plan:", "Warning:", "SANs changed")
	return err
}

func (d *demo) useNewName(ctx context.Context) error {
	if err := d.applyAndRead(ctx, "plan"); err != nil {
		return err
	}
	text, err := d.node.Renew(ctx, d.outputs.RenewScripts["cp-1"])
	if err != nil {
		return err
	}
	d.show(text)
	return d.kubectl(ctx, d.admin(), "", d.underNewName()...)
}
