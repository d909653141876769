//go:build nodes

package nodes

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
)

// The scenario that .ci/run runs.
func TestShort(t *testing.T) {
	t.Run("the renewal script", renewsByScript)
	t.Run("a takeover", func(t *testing.T) {
		r := withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"}))
		r.takesOver(r.installWithKubeadm(), nil)
	})
}

// renewsByScript is a first boot, and what most clusters ever need afterwards.
func renewsByScript(t *testing.T) {
	c := newCluster(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"})
	c.apply(nil)
	c.boot()
	c.provePods("w-1")
	first := c.module

	restarted := c.renewAll("a new API name", arguments{"init_node": "null", "extra_sans": "[" + acctest.Quote(lab.OtherAPIName) + "]"})
	fixture.Equal(t, "restarted", restarted, map[string]string{"cp-1": "", "w-1": ""})
	c.kubectl("", "--server=https://"+lab.OtherAPIName+":6443", "get", "nodes")
	fixture.Omits(t, c.node("cp-1").Run("ls /etc/kubernetes"), "super-admin.conf")

	restarted = c.renewAll("a full renewal", arguments{"validity_period": `"8000h"`})
	fixture.Equal(t, "restarted", restarted, map[string]string{"cp-1": controllers, "w-1": "kubelet"})
	restarted = c.renewAll("a renewal of the CAs", arguments{"ca_validity_period": `"80000h"`})
	fixture.Equal(t, "restarted", restarted, map[string]string{"cp-1": allComponents, "w-1": "kubelet"})

	c.mustRefuse("cp-1", c.module.RenewScripts["w-1"], "role worker")
	c.mustRefuse("w-1", first.RenewScripts["w-1"], "issued later")
	c.proveSettled()
}
