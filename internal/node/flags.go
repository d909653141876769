package node

import (
	"slices"
	"strings"
)

// Flag is one flag of a command line.
type Flag struct {
	// Name is as it was written, without its dashes.
	Name, Value string
}

// Is reports whether the flag has this name. Kubernetes takes an underscore for a hyphen.
func (f Flag) Is(name string) bool { return strings.ReplaceAll(f.Name, "_", "-") == name }

// String is NAME=VALUE.
func (f Flag) String() string { return f.Name + "=" + f.Value }

// Flags is a command line, in order.
type Flags []Flag

// ParseFlags reads --NAME=VALUE, --NAME VALUE and, for a switch, --NAME. It passes over other words.
func ParseFlags(words []string) Flags {
	var flags Flags
	for i := range words {
		if flag, length := flagAt(words, i); length > 0 {
			flags = append(flags, flag)
		}
	}
	return flags
}

// flagAt returns the flag that begins at a word, and how many words it takes.
func flagAt(words []string, i int) (flag Flag, length int) {
	text, isFlag := strings.CutPrefix(words[i], "-")
	if !isFlag {
		return Flag{}, 0
	}
	name, value, hasValue := strings.Cut(strings.TrimPrefix(text, "-"), "=")
	switch {
	case hasValue:
		return Flag{name, value}, 1
	case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"):
		return Flag{name, words[i+1]}, 2
	}
	return Flag{name, "true"}, 1
}

// Named is the flags whose names match.
func (f Flags) Named(match func(name string) bool) Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag Flag) bool { return !match(flag.Name) })
}

// All lists the values of a flag that may be repeated.
func (f Flags) All(name string) []string {
	var values []string
	for _, flag := range f {
		if flag.Is(name) {
			values = append(values, flag.Value)
		}
	}
	return values
}

// Last is the value that counts, or empty.
func (f Flags) Last(name string) string {
	if values := f.All(name); values != nil {
		return values[len(values)-1]
	}
	return ""
}

// withFlags puts flags where the first of those that match stood, or else at the end, and drops the others that match.
func withFlags(words []string, match func(Flag) bool, flags Flags) []string {
	var kept []string
	place := func() {
		for _, flag := range flags {
			kept = append(kept, "--"+flag.String())
		}
		flags = nil
	}
	for i := 0; i < len(words); i++ {
		if flag, length := flagAt(words, i); length > 0 && match(flag) {
			place()
			i += length - 1
		} else {
			kept = append(kept, words[i])
		}
	}
	place()
	return kept
}

// etcdFlags reads lines such as ETCD_DATA_DIR=/var/lib/etcd.
func etcdFlags(variables string) Flags {
	var flags Flags
	for line := range strings.Lines(variables) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if name, isEtcds := strings.CutPrefix(name, "ETCD_"); isEtcds {
			flags = append(flags, Flag{strings.ReplaceAll(strings.ToLower(name), "_", "-"), strings.Trim(value, `"'`)})
		}
	}
	return flags
}
