// Package poll waits for a condition, on a clock that the caller passes in.
//
// A condition returns NotYet while time may cure it, and Clock.Until repeats it.
package poll

import (
	"context"
	"fmt"
	"time"
)

// Interval is the pause between two tries.
const Interval = time.Second

// Clock tells the time, and lets it pass.
type Clock struct {
	Now func() time.Time
	// Pause returns ctx's error if that ends first. Nil really waits.
	Pause func(ctx context.Context, d time.Duration) error
}

type notYet struct{ error }

func (n notYet) Unwrap() error { return n.error }

// NotYet is an error that time may cure. Its text is what the user reads if it does not.
func NotYet(format string, args ...any) error { return notYet{fmt.Errorf(format, args...)} }

// Until repeats try while it returns NotYet, and returns that error's cause once limit has passed.
// With a limit of zero it tries once.
func (c Clock) Until(ctx context.Context, limit time.Duration, try func() error) error {
	// Counting the pauses too ends the wait on a clock that stands still or is set back.
	for start, paused := c.Now(), time.Duration(0); ; paused += Interval {
		err := try()
		reason, waiting := err.(notYet) //nolint:errorlint // a wrapped one is from a wait that has ended
		if !waiting {
			return err
		}
		if max(paused, c.Now().Sub(start)) >= limit {
			return reason.error
		}
		if err := c.Sleep(ctx, Interval); err != nil {
			return err
		}
	}
}

// Sleep lets d pass, or returns ctx's error if that ends first.
func (c Clock) Sleep(ctx context.Context, d time.Duration) error {
	if c.Pause != nil {
		return c.Pause(ctx, d)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
