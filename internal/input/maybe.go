package input

// Maybe is a value that a plan may not know yet. It is the only way in which code below the
// provider says so. The zero Maybe is the zero Value, and known.
//
// While Unknown is set, Value holds the part that is known already, such as some of a list's items.
type Maybe[T any] struct {
	Value   T
	Unknown bool
}

// Known wraps a value that is known.
func Known[T any](value T) Maybe[T] { return Maybe[T]{Value: value} }

// Unknown is a value of which nothing is known until the apply.
func Unknown[T any]() Maybe[T] { return Maybe[T]{Unknown: true} }

// Get returns the value, and whether all of it is known.
func (m Maybe[T]) Get() (value T, known bool) { return m.Value, !m.Unknown }

// MayDiffer reports whether m is not value, or may turn out not to be.
func MayDiffer[T comparable](m Maybe[T], value T) bool { return m.Unknown || m.Value != value }
