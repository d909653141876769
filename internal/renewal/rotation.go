package renewal

import (
	"fmt"
	"slices"
)

// Step is a place in the endless sequence of CA rotations. Nodes that are one step apart
// trust each other; nodes further apart may not.
type Step struct {
	// count is the number of phases since the first CAs were made.
	count int64
}

const maxGeneration = 1_000_000

// phases are those of one rotation, in order: the new CA is trusted, then signs, then stands alone.
func phases() []string { return []string{"trust", "sign", "finish"} }

// NewStep is a phase of the rotation that leads to a generation of CAs.
func NewStep(generation int64, phase string) (Step, error) {
	index := int64(slices.Index(phases(), phase))
	if index < 0 {
		return Step{}, fmt.Errorf("%.16q is not a phase; use trust, sign and finish, in that order", phase)
	}
	count := 3*generation + index - 2
	if generation < 0 || generation > maxGeneration || count < 0 {
		return Step{}, fmt.Errorf("there is no generation %d to rotate to; the first rotation leads to generation 1", generation)
	}
	return Step{count}, nil
}

// Generation is that of the CAs to which the step's rotation leads. The zero Step has the first, which is 0.
func (s Step) Generation() int64 { return (s.count + 2) / 3 }

// Phase is the phase's name.
func (s Step) Phase() string { return phases()[(s.count+2)%3] }

func (s Step) String() string {
	return fmt.Sprintf("{ generation = %d, phase = %q }", s.Generation(), s.Phase())
}

// CheckAfter refuses a step that cannot follow last.
func (s Step) CheckAfter(last Step) error {
	finished := last.count%3 == 0
	switch distance := s.count - last.count; {
	case distance < 0 && finished:
		return fmt.Errorf("the rotation was finished at %s, and the older CAs are gone; keep that value, or start the next rotation with %s", last, Step{last.count + 1})
	case distance < -1 || distance > 1:
		towards := Step{last.count + max(-1, min(1, distance))}
		return fmt.Errorf("going from %s to %s skips a phase, so renewed nodes and the rest would not trust each other; apply %s first, and renew every node", last, s, towards)
	}
	return nil
}
