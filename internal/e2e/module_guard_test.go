package e2e

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

const keysEnterUserData = "issue_on_node puts the CAs' private keys into user-data"

// init_node stays set throughout, as many leave it.
func TestAClusterKeepsItsNetworkAndItsEtcdsMajority(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	current := arguments{"workers": "{}", "issue_on_node": "true", "control_planes": "{ cp-1 = {}, cp-2 = {}, cp-3 = {} }"}
	use := func(changes ...arguments) { c.Config(cluster(append([]arguments{current}, changes...)...)) }
	use()
	c.Must("apply", "-auto-approve")

	harmful := arguments{"control_planes": "{ cp-1 = {}, b = {}, c = {} }", "service_cidrs": `["172.20.0.0/16"]`, "cluster_domain": `"prod.local"`, "api_port": "8443"}
	said := []string{
		"keep 1 of etcd's 3 members (cp-2 goes, cp-3 goes)", "from 10.96.0.0/12 to 172.20.0.0/16", "from cluster.local to prod.local", "from 6443 to 8443",
	}
	use(harmful)
	c.RefusesWith([]string{"-target=module.cluster.k8spki_kubeconfig.admin"}, append(said, "allow_layout_change = true")...)
	use(harmful, arguments{"allow_layout_change": "true"})
	fixture.Says(t, c.Must("plan"), append(said, "Warning: Running nodes do not follow this change")...)

	// The steps that the refusal names: add the new ones, then take out one in each apply.
	maps.Copy(current, arguments{"service_cidrs": `[" 10.96.0.1/12"]`, "cluster_domain": `"Cluster.Local."`})
	for _, step := range []string{"{ cp-1 = {}, cp-2 = {}, cp-3 = {}, b = {}, c = {} }", "{ cp-1 = {}, cp-2 = {}, b = {}, c = {} }", harmful["control_planes"]} {
		use(arguments{"control_planes": step})
		fixture.Omits(t, c.Must("apply", "-auto-approve"), "Warning:")
	}
}

func TestIssueOnNodeTellsWhatItDoes(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	current := arguments{"workers": "{}", "control_planes": oneControlPlane, "validity_period": `"5y"`}
	use := func(change arguments) {
		maps.Copy(current, change)
		c.Config(cluster(current))
	}
	expires := func(what string, want time.Time) {
		t.Helper()
		fixture.Equal(t, "expires_at "+what, c.Module().ExpiresAt, want.Format(time.RFC3339))
	}
	use(arguments{"issue_on_node": "true"})
	issued := c.Clock.Now()
	fixture.Says(t, c.Must("apply", "-auto-approve"), keysEnterUserData)
	expires("at first", issued.Add(365*day))

	// Renewing Terraform's own certificate says nothing about those that kubeadm issued.
	const admin = "-replace=module.cluster.k8spki_kubeconfig.admin"
	c.Clock.Advance(300 * day)
	fixture.Omits(t, c.Must("apply", "-auto-approve", admin), keysEnterUserData)
	expires("after a renewal in Terraform", issued.Add(365*day))

	use(arguments{"cluster_configuration": `{ certificateValidityPeriod = "17520h" }`})
	c.Must("apply", "-auto-approve", admin, "-replace=module.cluster.terraform_data.kubeadm_issued[0]")
	expires("after a renewal by kubeadm", c.Clock.Now().Add(730*day))
}

func TestTurningIssueOnNodeOnWarnsOnlyIfTheKeysWereNotThere(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	use := func(onNode bool) {
		c.Config(fmt.Sprintf(`resource "k8spki_layout" "this" {
			deliver_ca_keys = var.deliver
			issue_on_node   = %t
		}
		variable "deliver" { default = false }`, onNode))
	}
	for _, deliver := range []bool{false, true} {
		use(false)
		c.Must("apply", "-auto-approve", fmt.Sprint("-var=deliver=", deliver))
		use(true)
		if planned := c.Must("plan"); deliver {
			fixture.Omits(t, planned, keysEnterUserData)
		} else {
			fixture.Says(t, planned, keysEnterUserData)
		}
	}
}
