package cluster

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Rotation is the module's ca_rotation. The zero Rotation is a cluster that has its first roots.
type Rotation struct {
	Step renewal.Step
	// Keep names the CAs whose keys stay what they were.
	Keep []string
	// NewKeysInState lets the module make a key whose predecessor was outside the state.
	NewKeysInState bool
}

// RotationType is the form of ca_rotation.
func RotationType() input.Type {
	return input.Object(input.Attributes{
		"generation": input.Number(), "phase": input.String(),
		"keep":              input.ListOf(input.String()).Default(input.ListValue()),
		"new_keys_in_state": input.Bool().Default(input.BoolValue(false)),
	}).Optional()
}

// ReadRotation reads ca_rotation as the user wrote it.
func ReadRotation(written input.Value) (input.Maybe[Rotation], error) {
	value, err := RotationType().Decode("ca_rotation", written)
	if err != nil || value.IsNull() || !value.IsWhollyKnown() {
		return input.Maybe[Rotation]{Unknown: !value.IsWhollyKnown()}, err
	}
	rotation := Rotation{NewKeysInState: value.Get("new_keys_in_state").IsTrue()}
	generation, err := strconv.ParseInt(value.Get("generation").Text(), 10, 64)
	if err != nil || generation < 1 {
		return input.Maybe[Rotation]{}, errors.New(`ca_rotation.generation: it must be a whole number from 1; begin with { generation = 1, phase = "trust" }`)
	}
	if rotation.Step, err = renewal.NewStep(generation, strings.ToLower(input.Trim(value.Get("phase").Text()))); err != nil {
		return input.Maybe[Rotation]{}, fmt.Errorf("ca_rotation: %w", err)
	}
	for _, name := range value.Get("keep").Texts() {
		ca, err := profile.LookupCA(strings.ToLower(input.Trim(name)))
		if err != nil {
			return input.Maybe[Rotation]{}, fmt.Errorf("ca_rotation.keep: %w", err)
		}
		rotation.Keep = append(rotation.Keep, string(ca.Name))
	}
	return input.Known(rotation), nil
}

// TrustedGenerations are the generations of roots that nodes trust at a step. The first one signs.
func TrustedGenerations(step renewal.Step) []int64 {
	switch newest := step.Generation(); {
	case step.BeginsRotation():
		return []int64{newest - 1, newest}
	case step.Rotating():
		return []int64{newest, newest - 1}
	default:
		return []int64{newest}
	}
}

// EarlierGenerations are those of TrustedGenerations that an earlier step must have made.
func EarlierGenerations(step renewal.Step) []int64 {
	if step.BeginsRotation() {
		return []int64{step.Generation() - 1}
	}
	return TrustedGenerations(step)
}

func oldestGeneration(step renewal.Step) int64 {
	if step.Rotating() {
		return step.Generation() - 1
	}
	return step.Generation()
}

// AccountKeyPurpose is the purpose of the one root that is no CA.
const AccountKeyPurpose = "service-account"

// RootName names a root of trust: one generation of a CA, or of the service-account key.
type RootName struct {
	// Purpose is a CA's name, or AccountKeyPurpose.
	Purpose    string
	Generation int64
}

// ParseRootName reads a String or an Entry.
func ParseRootName(text string) (name RootName, ok bool) {
	purpose, generation, numbered := strings.Cut(text, "/")
	if !numbered {
		return RootName{Purpose: purpose}, true
	}
	number, err := strconv.ParseInt(generation, 10, 64)
	return RootName{purpose, number}, err == nil && number >= 0
}

// String is the name in resource addresses, such as "cluster/0".
func (n RootName) String() string { return fmt.Sprintf("%s/%d", n.Purpose, n.Generation) }

// Entry is the root's key in the module's variables, which leave the first generation's number out.
func (n RootName) Entry() string { return strings.TrimSuffix(n.String(), "/0") }

func (n RootName) predecessor() RootName { return RootName{n.Purpose, n.Generation - 1} }

// CAsInUse are the CAs that nodes trust at a step.
func CAsInUse(step renewal.Step) map[RootName]profile.CA {
	cas := map[RootName]profile.CA{}
	for _, ca := range profile.CAs() {
		for _, generation := range TrustedGenerations(step) {
			cas[RootName{string(ca.Name), generation}] = ca
		}
	}
	return cas
}
