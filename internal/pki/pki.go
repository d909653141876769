// Package pki reads keys, certificates and names as people keep them, issues
// certificates, and says how a certificate differs from the one that is wanted.
//
// Describe a certificate with a Spec, sign it with Issuer.Issue or SelfSign, and
// compare one with Spec.Drift. Which Spec a Kubernetes component needs is the business
// of package profile. Errors name the cause and the remedy, and never hold key material.
package pki

import (
	"fmt"
	"strings"
)

// InputError blames an error on one input, named as users write it.
type InputError struct {
	Input string
	Err   error
}

func (e *InputError) Error() string { return e.Err.Error() }
func (e *InputError) Unwrap() error { return e.Err }

// Blame returns an InputError with a formatted message.
func Blame[S ~string](input S, format string, args ...any) error {
	return &InputError{Input: string(input), Err: fmt.Errorf(format, args...)}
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
