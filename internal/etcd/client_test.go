package etcd_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/etcd"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func gone(string) bool { return false }

func TestEachChangeOfARealEtcdCanBeRepeated(t *testing.T) {
	cluster, ctx := kubetest.Start(t, controlplane.Etcd), t.Context()
	peer := cluster.HTTP(profile.EtcdCA, "etcd-peer")
	c := etcd.Client{Clock: poll.Clock{Now: time.Now}, Patience: time.Minute, Post: func(ctx context.Context, path, body string) (string, error) {
		answer, err := kubetest.Send(ctx, peer, cluster.Node.EtcdURL(), kube.Request{Method: "POST", Path: path, Body: body})
		return answer.Body, err
	}}
	voter := fixture.Must(c.Members(ctx))[0]
	fixture.Equal(t, "the member", []string{voter.Name, voter.ClientURLs[0]}, []string{"node-1", cluster.Node.EtcdURL()})
	fixture.OK(t, c.Promote(ctx, voter))

	// The learner is at a port on loopback where nothing listens.
	peerURL := fmt.Sprint("https://127.0.0.2:", fixture.Must(controlplane.FreePort(ctx)))
	fixture.OK(t, c.AddLearner(ctx, peerURL))
	fixture.OK(t, c.AddLearner(ctx, peerURL))
	learner := fixture.Must(c.Members(ctx)).OwnedBy(etcd.Machine{Name: "node-2", Address: "127.0.0.2"})[0]
	fixture.Equal(t, "whether it is a learner", learner.IsLearner, true)

	hasty := c
	hasty.Patience = 0
	fixture.Refused(t, hasty.Promote(ctx, learner), "etcd did not promote the member", "in sync with leader")
	fixture.Refused(t, c.Remove(ctx, voter, func(string) bool { return true }), "that member is healthy, at "+cluster.Node.EtcdURL())
	fixture.OK(t, c.Remove(ctx, learner, gone))
	fixture.OK(t, c.Remove(ctx, learner, gone))
	fixture.Equal(t, "the members in the end", fixture.Must(c.Members(ctx)), etcd.Members{voter})
}

func TestAChangeIsTriedUntilEtcdTakesIt(t *testing.T) {
	answers := []string{`{"code":14,"message":"etcdserver: unhealthy cluster"}`, "", `{"header":{}`, `{"members":[{"ID":"1"}]}`}
	c := etcd.Client{
		Clock: poll.Clock{Now: time.Now, Pause: func(context.Context, time.Duration) error { return nil }},
		Post: func(context.Context, string, string) (string, error) {
			answer := answers[0]
			answers = answers[1:]
			return answer, nil
		},
	}
	fixture.Refused(t, c.AddLearner(t.Context(), "https://a:2380"), "it needs all others up: etcdserver: unhealthy cluster")
	c.Patience = time.Minute
	fixture.OK(t, c.AddLearner(t.Context(), "https://a:2380"))
	fixture.Equal(t, "the answers left", len(answers), 0)
}

func TestARequestThatEtcdDropsLeavesTimeForAnother(t *testing.T) {
	var limits []time.Duration
	c := etcd.Client{
		Patience: time.Minute,
		Clock:    poll.Clock{Now: time.Now, Pause: func(context.Context, time.Duration) error { return nil }},
		Post: func(ctx context.Context, _, _ string) (string, error) {
			deadline, _ := ctx.Deadline()
			if limits = append(limits, time.Until(deadline)); len(limits) == 1 {
				return "", context.DeadlineExceeded
			}
			return `{"members":[{"ID":"1"}]}`, nil
		},
	}
	fixture.OK(t, c.Remove(t.Context(), etcd.Member{ID: "2"}, gone))
	if len(limits) != 2 || limits[0] <= 0 || limits[0] > c.Patience/2 {
		t.Errorf("the requests had the limits %v, want two, of at most half of %v", limits, c.Patience)
	}
}
