package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// selector is a label selector. The empty one matches all.
type selector struct {
	Labels      map[string]string `json:"matchLabels"`
	Expressions []requirement     `json:"matchExpressions"`
}

type requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values"`
}

func (s selector) matches(labels map[string]string) bool {
	for key, want := range s.Labels {
		if value, found := labels[key]; !found || value != want {
			return false
		}
	}
	return !slices.ContainsFunc(s.Expressions, func(r requirement) bool { return !r.matches(labels) })
}

func (r requirement) matches(labels map[string]string) bool {
	value, found := labels[r.Key]
	switch r.Operator {
	case "In":
		return found && slices.Contains(r.Values, value)
	case "NotIn":
		return !found || !slices.Contains(r.Values, value)
	case "Exists":
		return found
	}
	return !found
}

// String is the selector as a list request takes it.
func (s selector) String() string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		terms = append(terms, key+"="+s.Labels[key])
	}
	for _, r := range s.Expressions {
		switch r.Operator {
		case "In", "NotIn":
			terms = append(terms, fmt.Sprintf("%s %s (%s)", r.Key, strings.ToLower(r.Operator), strings.Join(r.Values, ",")))
		case "Exists":
			terms = append(terms, r.Key)
		default:
			terms = append(terms, "!"+r.Key)
		}
	}
	return strings.Join(terms, ",")
}
