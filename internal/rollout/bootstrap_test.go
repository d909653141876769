package rollout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func TestBootstrapFoundsOneClusterAndRejoinsAControlPlane(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 3, 1)
	w.options.Bootstrap = true
	w.failsUntouched("set bootstrap = true and the module's init_node")

	w.settings.InitNode, w.Nodes["cp-3"].Down = "cp-2", true
	w.failsUntouched("node cp-3", "connection refused") // it might hold a cluster
	w.Nodes["cp-3"].Down = false
	w.apply()
	fixture.Equal(t, "the joins", w.joins(), []string{
		"join cp-2", "join cp-1", "add-member https://10.0.0.1:2380", "join cp-3", "add-member https://10.0.0.3:2380", "join w-1",
	})

	w.replace("cp-2")
	w.failsUntouched("would found a second cluster", "set init_node = null")
	// The phase needs the new member for its quorum.
	w.settings.InitNode, w.step = "", trust
	w.apply()
	fixture.Equal(t, "the rejoin", w.joins(), []string{"remove-member cp-2", "join cp-2", "add-member https://10.0.0.2:2380"})

	w.settings.InitNode = "cp-2"
	w.replace("cp-1", "cp-2", "cp-3")
	w.failsUntouched("restore one from a backup")
}

func TestBootstrapFoundsEtcdOnceAndRejoinsAHostAsALearner(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withEtcdHosts(3)
	w.settings.InitNode, w.options.Bootstrap = "cp-1", true
	w.apply()
	joins := w.joins()
	slices.Sort(joins[:3])
	fixture.Equal(t, "the joins", joins, []string{"join etcd-1", "join etcd-2", "join etcd-3", "join cp-1"})

	// The apply ends between the join and the vote.
	w.replace("etcd-2")
	w.Intercept = func(_ *fakecluster.Node, s fakecluster.Script) (*rollout.Result, error) {
		if s.Name == "join" {
			fixture.Says(t, s.Text, "etcd-1=https://10.0.2.1:2380", "etcd-2=https://10.0.2.2:2380", "etcd-3=https://10.0.2.3:2380")
		}
		if s.Name == "etcd" && strings.Contains(s.Text, "member/promote") {
			return nil, errLost
		}
		return nil, nil
	}
	w.fails("node etcd-2", "the connection was lost")
	w.Intercept = nil
	w.apply()
	fixture.Equal(t, "the rejoin", w.joins(), []string{"remove-member etcd-2", "add-member https://10.0.2.2:2380", "join etcd-2", "promote-member etcd-2"})

	w.replace("cp-1")
	w.apply()
	fixture.Equal(t, "the only control plane's return", w.joins(), []string{"join cp-1"})

	w.replace("etcd-1", "etcd-2", "etcd-3")
	w.failsUntouched("restore etcd from a snapshot")
}

func TestKubeadmIssuesOnTheNodesThroughARotationAndANewName(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 2, 1)
	w.settings.IssueOnNode, w.settings.InitNode, w.options.Bootstrap = true, "cp-1", true
	w.apply()
	w.settings.InitNode, w.settings.ExtraSANs.Value = "", []string{"lb.example.com"}
	fixture.Equal(t, "the nodes to visit for a name", w.plan().Touched, []string{"cp-1", "cp-2"})
	w.apply()
	w.rotate(trust, sign, finish)
	w.Balancer = append(w.Balancer, "lb.example.com:6443")
	admin := w.Nodes["cp-2"].Read(adminConf)
	fixture.OK(t, w.Nodes["w-1"].ReachesAPI(strings.ReplaceAll(admin, "api.example.com", "lb.example.com")))
	fixture.Says(t, admin, encode(w.trustedPEM(finish)))
}
