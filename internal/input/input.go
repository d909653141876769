// Package input reads what people type and save: PEM, host names, endpoints and durations.
// Every spelling of one thing gives the same value.
//
// Start with ParseSANs, ParseEndpoint, ParseDuration or DecodePEM, and for an object with Type.Decode.
// What a PEM block means is the business of package pki. Errors name the cause and the remedy, and never hold a secret.
package input

import (
	"fmt"
	"slices"
	"strings"
)

// Error blames an error on one input, named as users write it.
type Error struct {
	Input string
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Blame returns an Error with a formatted message.
func Blame[S ~string](input S, format string, args ...any) error {
	return &Error{Input: string(input), Err: fmt.Errorf(format, args...)}
}

// maxQuoted is above the longest DNS name, and below the shortest base64-encoded EC key file.
const maxQuoted = 256

// Quote shows a user's value in a message, unless it may be a secret in the wrong place.
func Quote(value string) string {
	// "LS0tLS1" is five hyphens in base64.
	if len(value) > maxQuoted || strings.Contains(value, "-----") || strings.Contains(value, "LS0tLS1") {
		return fmt.Sprintf("a value of %d bytes (not shown)", len(value))
	}
	return fmt.Sprintf("%q", value)
}

// Trim removes outer spaces and byte-order marks.
func Trim(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(text, "\ufeff", ""))
}

// List joins names for a message.
func List[S ~string](names []S) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = string(name)
	}
	return strings.Join(parts, ", ")
}

// Set trims items, and returns them sorted, without blanks or repeats.
func Set(items []string) []string {
	var set []string
	for _, item := range items {
		if item = Trim(item); item != "" {
			set = append(set, item)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}
