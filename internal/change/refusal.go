package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Refusal is one reason not to change a node.
type Refusal struct {
	// Node is filled in by On.
	Node string
	// Cause also gives the remedy, unless Setting is that.
	Cause string
	// ID is set if the user may overrule it.
	ID      ID
	Setting Setting
}

// Setting is a variable of the module, with the value that ends a refusal.
type Setting struct {
	Variable string
	// Literal is its value in HCL. Without one it is a list, and the Items of all refusals add up.
	Literal string
	Items   []string
}

// Refusals is an error that lists all that is in the way, and ends with lines to paste.
type Refusals []Refusal

// On names the node in each.
func (r Refusals) On(node string) Refusals {
	named := slices.Clone(r)
	for i := range named {
		named[i].Node = node
	}
	return named
}

// Err is nil if there are none.
func (r Refusals) Err() error {
	if len(r) == 0 {
		return nil
	}
	return r
}

func (r Refusals) Error() string {
	var (
		causes, variables []string
		ids               []ID
		nodes, settings   = map[string][]string{}, map[string]Setting{}
	)
	for _, refusal := range r {
		cause := refusal.Cause
		if refusal.ID != "" {
			cause, ids = fmt.Sprintf("%s (%s)", cause, refusal.ID), append(ids, refusal.ID)
		}
		if _, seen := nodes[cause]; !seen {
			causes, nodes[cause] = append(causes, cause), nil
		}
		if refusal.Node != "" {
			nodes[cause] = append(nodes[cause], refusal.Node)
		}
		if setting := refusal.Setting; setting.Variable != "" {
			setting.Items = append(settings[setting.Variable].Items, setting.Items...)
			settings[setting.Variable], variables = setting, append(variables, setting.Variable)
		}
	}
	const most = 20
	var paragraphs []string
	for _, cause := range causes[:min(most, len(causes))] {
		paragraphs = append(paragraphs, OnNodes(nodes[cause], cause))
	}
	if len(causes) > most {
		paragraphs = append(paragraphs, fmt.Sprintf("There are %d more.", len(causes)-most))
	}
	if variables != nil {
		text := "Put this into the module:\n"
		for _, variable := range input.Set(variables) {
			text += "\n  " + variable + " = " + settings[variable].value()
		}
		paragraphs = append(paragraphs, text)
	}
	if ids != nil {
		paragraphs = append(paragraphs, "To overrule this knowingly instead, add to the rollout:\n\n  "+AcceptLine(ids))
	}
	return strings.Join(paragraphs, "\n\n")
}

func (s Setting) value() string {
	if s.Literal != "" {
		return s.Literal
	}
	var items []string
	for _, item := range s.Items {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return hclList(items)
}

// OnNodes begins a message with the nodes that it is about.
func OnNodes(nodes []string, message string) string {
	switch len(nodes) {
	case 0:
		return message
	case 1:
		return "node " + nodes[0] + ": " + message
	}
	return "nodes " + input.Some(nodes, 10) + ": " + message
}
