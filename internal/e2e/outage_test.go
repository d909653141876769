//go:build load

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// The renewal example does the work: Terraform runs each node's script, one after another.
// This test has the machine to itself, since it runs twelve servers.
func TestRenewalAndRotationWithoutAnOutage(t *testing.T) {
	c, roots := acctest.New(t, tfrun.Terraform), t.TempDir()
	port := fixture.Must(controlplane.FreePort(t.Context()))
	addresses := []string{"127.0.0.11", "127.0.0.12", "127.0.0.13"}
	var environment []string
	for _, variable := range new(controlplane.Node).RenewEnv()[1:] {
		environment = append(environment, "'"+variable+"'")
	}
	settings := func(exists bool, rotation string) map[string]string {
		return map[string]string{
			"expose.tf": acctest.ExposeWholeModule,
			"test_override.tf": block(arguments{
				"endpoint": fmt.Sprintf(`"%s:%d"`, addresses[0], port), "api_port": fmt.Sprint(port), "deliver_ca_keys": "true", "ca_rotation": rotation,
			}),
			"terraform.tfvars": fmt.Sprintf("cluster_exists = %t\ncontrol_planes = { cp-1 = %q, cp-2 = %q, cp-3 = %q }\nrun_on_node = %s\n", exists, addresses[0], addresses[1], addresses[2],
				acctest.Quote(fmt.Sprintf(`env K8SPKI_ROOT="%s/$1" %s sh -s`, roots, strings.Join(environment, " ")))),
		}
	}

	c.Clock.Advance(-300 * day)
	c.Example("renewal", settings(false, "null"))
	c.Apply()
	fixture.Says(t, c.Must("plan", "-refresh-only"), "Check block assertion failed", "Certificates are due since")
	module, vms := c.Module(), c.Attributes("id")
	var nodes []*controlplane.Node
	for i, address := range addresses {
		nodes = append(nodes, module.Unpack(t, fmt.Sprint("cp-", i+1), address, roots+"/"+address))
	}
	acctest.Boot(t, port, nodes, controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager, controlplane.Scheduler)
	fixture.OK(t, nodes[0].GrantAdmins(t.Context()))
	oldAdmin := acctest.SaveKubeconfig(t, module.Admin)
	oldAdmin.Must(t, "", "create", "serviceaccount", "old")
	oldToken := oldAdmin.Must(t, "", "create", "token", "old", "--duration=2h")

	client := &traffic{nodes: nodes}
	client.use(module.Admin)
	stop := client.start(t)
	c.Clock.Set(time.Now())
	for _, phase := range []string{"", "trust", "sign", "finish"} {
		rotation, before, serials := "null", module, c.Attributes("serial_number")
		if phase != "" {
			rotation = fmt.Sprintf("{ generation = 1, phase = %q }", phase)
		}
		c.Example("renewal", settings(true, rotation))
		c.Apply()
		module = c.Module()
		client.use(module.Admin)
		for _, node := range nodes {
			fixture.Differs(t, node.Name+"'s fingerprint", module.Fingerprints[node.Name], before.Fingerprints[node.Name])
			checkServes(t, node, module)
		}
		if phase == "" {
			fixture.Omits(t, c.Must("plan", "-refresh-only"), "Check block assertion failed")
			for address, serial := range c.Attributes("serial_number") {
				if strings.Contains(address, "k8spki_ca") {
					fixture.Equal(t, address+"'s serial number", serial, serials[address])
				} else {
					fixture.Differs(t, address+"'s serial number", serial, serials[address])
				}
			}
		}
		admin := acctest.SaveKubeconfig(t, module.Admin)
		checkSigner(t, admin, acctest.SaveKubeconfig(t, module.Files["cp-1"]["/etc/kubernetes/kubelet.conf"]), "cp-1", module)
		if phase != "finish" {
			fixture.Equal(t, "the old token", fixture.Must(withToken(t, module, oldToken).WhoAmI(t)), "system:serviceaccount:default:old")
		}
	}
	stop()

	lost := client.lost(t)
	t.Logf("%d requests, %d acknowledged writes, %d lost, %d failovers, %d requests failed on all three nodes",
		client.requests, len(client.acknowledged), len(lost), client.failovers, len(client.outages))
	fixture.Equal(t, "lost writes", lost, nil)
	fixture.OK(t, errors.Join(client.outages...))
	if client.failovers == 0 || len(client.acknowledged) <= 50 {
		t.Errorf("got %d failovers and %d writes, want some and more than 50: the traffic missed the restarts", client.failovers, len(client.acknowledged))
	}
	for address, id := range vms {
		fixture.Equal(t, address, c.Attribute(address, "id"), id)
	}

	c.File("new-ca.crt", module.CAs["cluster"].Trusted)
	for _, node := range nodes {
		server := "--server=" + node.Server()
		_, err := oldAdmin.WhoAmI(t, server)
		fixture.Refused(t, err, "certificate signed by unknown authority")
		_, err = oldAdmin.WhoAmI(t, server, "--certificate-authority="+c.Dir+"/new-ca.crt")
		fixture.Refused(t, err, "Unauthorized")
		_, err = withToken(t, module, oldToken).WhoAmI(t, server)
		fixture.Refused(t, err, "Unauthorized")
	}
}
