package ssh

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/remote"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// loginsInTimeout makes one login in six seconds by default. OpenSSH's PerSourcePenalties charge five
// seconds for each that fails, and lock out a client whose charges pile up.
const loginsInTimeout = 5

// loginError is a host that was reached and verified, and did not let the user in.
type loginError struct{ error }

// refusals are the nodes that turned the last login away. A node that boots does so until it has
// its authorized_keys and has lost /etc/nologin, so the rollout may try again.
type refusals struct {
	mutex sync.Mutex
	last  map[string]refusal
}

type refusal struct {
	err error
	// stands is until when err answers for the node.
	stands time.Time
}

// note remembers err, and returns it as an error that may pass.
func (r *refusals) note(address string, err error, pause time.Duration) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.last == nil {
		r.last = map[string]refusal{}
	}
	r.last[address] = refusal{remote.Unreachable(err), time.Now().Add(pause)}
	return r.last[address].err
}

// standing is the last refusal, while it is too soon to ask the node again.
func (r *refusals) standing(address string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if last := r.last[address]; time.Now().Before(last.stands) {
		return last.err
	}
	return nil
}

// take forgets the last refusal, and returns it.
func (r *refusals) take(address string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	defer delete(r.last, address)
	return r.last[address].err
}

// explain adds the last refusal to a failure to connect. A wait's last attempt is often cut short,
// or is locked out for the earlier ones, and its own error would then hide the cause.
func (r *refusals) explain(address string, err error) error {
	if !errors.Is(err, rollout.ErrUnreachable) {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return after(r.last[address].err, err)
}

// after puts an earlier error's text before err, which alone decides whether to try again.
func after(earlier, err error) error {
	if earlier == nil || err == nil {
		return err
	}
	return fmt.Errorf("%s. The last attempt: %w", earlier.Error(), err)
}
