package renewal

import "fmt"

// After is the number of phases by which s is ahead of other; it is negative if s is behind.
func (s Step) After(other Step) int64 { return s.count - other.count }

// Towards is the step next to s in the direction of other.
func (s Step) Towards(other Step) Step {
	return Step{s.count + max(-1, min(1, other.After(s)))}
}

// Rotating reports whether two generations of CAs are trusted, as in trust and sign.
func (s Step) Rotating() bool { return s.count%3 != 0 }

// BeginsRotation reports whether the phase is trust.
func (s Step) BeginsRotation() bool { return s.count%3 == 1 }

// MarshalText writes the step as in "1 trust".
func (s Step) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d %s", s.Generation(), s.Phase()), nil
}

// UnmarshalText reads what MarshalText wrote.
func (s *Step) UnmarshalText(text []byte) (err error) {
	var (
		generation int64
		phase      string
	)
	if _, err = fmt.Sscanf(string(text), "%d %s", &generation, &phase); err != nil {
		return fmt.Errorf("%.32q is not a generation and a phase", text)
	}
	*s, err = NewStep(generation, phase)
	return err
}
