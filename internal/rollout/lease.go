package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// leaseLife is how long a lease outlasts its run. While a script restarts components it keeps the
// node's lease fresh, even if Terraform has been killed.
const leaseLife = 30 * time.Second

// takeLeases keeps two applies from restarting two servers at once. The leases are files
// on the servers, because an expired cluster has no API, and every run takes them in
// the same order.
func (r *run) takeLeases(ctx context.Context) error {
	if r.previewing {
		return nil
	}
	waited := false
	reachable := observed(r.servers())
	err := r.clock.Until(ctx, r.Timeout, func() error {
		// A run at work keeps only one of its leases fresh, so look at all before taking any.
		err := allAtOnce(reachable, func(m *machine) error { return r.claimLease(ctx, m, node.LookAtLease) })
		if err == nil {
			err = oneByOne(reachable, func(m *machine) error { return r.claimLease(ctx, m, node.TakeLease) })
		}
		if !errors.Is(err, errLeased) {
			return err
		}
		if !waited {
			r.progress("", "waiting for another apply to end")
		}
		waited = true
		return poll.NotYet("%w", err)
	})
	if err != nil || !waited {
		return err
	}
	// The other apply has outdated what was observed.
	return allAtOnce(reachable, func(m *machine) error { return r.observeBooted(ctx, m, true) })
}

var errLeased = errors.New("another apply is at work on this cluster; wait for it to end")

func (r *run) claimLease(ctx context.Context, m *machine, verb node.LeaseVerb) error {
	switch ours, err := r.lease(ctx, m, verb); {
	case err != nil:
		return err
	case !ours:
		return errLeased
	case verb == node.TakeLease && !slices.Contains(r.leased, m):
		r.leased = append(r.leased, m)
	}
	return nil
}

// renewLeases comes before each change to a server. A run that was slow enough to lose
// a lease stops here.
func (r *run) renewLeases(ctx context.Context, _ *machine) error {
	return allAtOnce(r.leased, func(m *machine) error {
		ours, err := r.lease(ctx, m, node.RenewLease)
		if err == nil && !ours {
			return errors.New("another apply has taken over the cluster; wait for it to end")
		}
		return err
	})
}

// releaseLeases does its best: a lease that stays behind lapses.
func (r *run) releaseLeases(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseLife)
	defer cancel()
	_ = allAtOnce(r.leased, func(m *machine) error {
		_, err := r.lease(ctx, m, node.ReleaseLease)
		return err
	})
}

func (r *run) lease(ctx context.Context, m *machine, verb node.LeaseVerb) (ours bool, err error) {
	output, err := r.ask(ctx, m, "its lease", node.LeaseScript(verb, r.id, leaseLife))
	return output == node.LeaseIsYours, err
}
