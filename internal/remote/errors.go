package remote

import (
	"context"
	"errors"

	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// NoLoginStatus is how sshd ends a session while /etc/nologin exists, as it does until a node has booted.
const NoLoginStatus = 254

// classified has the text of one error, and matches another too.
type classified struct {
	error
	class error
}

func (e classified) Unwrap() []error { return []error{e.error, e.class} }

// Unreachable marks the error of a script that did not start, for a reason that may pass by itself.
func Unreachable(err error) error { return classified{err, rollout.ErrUnreachable} }

// NoRoute marks an error that would be the same for every node. Waiting does not help, whatever err was.
func NoRoute(err error) error { return classified{errors.New(err.Error()), rollout.ErrNoRoute} }

// Ended says in a user's words why ctx has ended, or is nil if it has not.
func Ended(ctx context.Context) error {
	switch err := ctx.Err(); {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return classified{errors.New("the time ran out"), err}
	default:
		return classified{errors.New("the run was interrupted"), err}
	}
}
