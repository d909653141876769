package rollout

import (
	"context"
	"errors"
)

// ErrNoRoute is wrapped by a Transport's error if no node can be reached this way, as when the
// bastion is down. Neither waiting nor trying another node helps.
var ErrNoRoute = errors.New("no node can be reached this way")

// Target is a node, and where to reach it.
type Target struct {
	// Name is what errors call the node.
	Name string
	// Address is a host, or a host and port.
	Address string
}

// Result is what a script that ran to its end left behind. A transport keeps only the end of
// overlong standard error, and returns an error rather than a part of standard output.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Transport runs scripts on nodes. It is safe for concurrent use.
type Transport interface {
	// Run feeds script to `sh` as root on the node, and returns once ctx ends at the latest. A script
	// that fails is a Result. An error means that it did not run or that its outcome is unknown; it
	// gives the cause and the remedy, and leaves it to the caller to name the node.
	Run(ctx context.Context, target Target, script string) (Result, error)
}

// ErrUnreachable is wrapped by a Transport's error if no script could be started and waiting may
// help. A rollout then waits for a new node, whose machine may be booting.
var ErrUnreachable = errors.New("cannot be reached")

// ErrTooLarge is wrapped by a Transport's error if a script printed more than it keeps.
var ErrTooLarge = errors.New("the script printed too much")
