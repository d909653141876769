package change

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/mitchellh/go-wordwrap"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Row is one node in a plan's table.
type Row struct {
	Node     string
	Changes  []Change
	Restarts []string
}

// Table shows what changes on each node, why, and what restarts. Nodes that are alike share a row.
// Each line is indented, which keeps Terraform from wrapping it.
func Table(rows []Row) string {
	var (
		order []string
		nodes = map[string][]string{}
		first = map[string]Row{}
	)
	for _, row := range rows {
		key := fmt.Sprintf("%q %q", row.Changes, row.Restarts)
		if nodes[key] == nil {
			order, first[key] = append(order, key), row
		}
		nodes[key] = append(nodes[key], row.Node)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	writeRow := func(cells ...[]string) {
		for i := range len(slices.MaxFunc(cells, func(a, b []string) int { return len(a) - len(b) })) {
			line := " "
			for _, cell := range cells {
				if line += " "; i < len(cell) {
					line += cell[i]
				}
				line += "\t"
			}
			_, _ = fmt.Fprintln(table, line) // it writes to memory
		}
	}
	writeRow([]string{"NODES"}, []string{"WHAT CHANGES, AND WHY"}, []string{"RESTARTS"})
	for _, key := range order {
		restarts := first[key].Restarts
		if restarts == nil {
			restarts = []string{"nothing"}
		}
		writeRow(wrap(input.Some(nodes[key], 6), 18), describe(first[key].Changes), restarts)
	}
	_ = table.Flush()
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return strings.Join(lines, "\n")
}

// describe puts the things that change for one reason on one line.
func describe(changes []Change) []string {
	const most = 6
	var (
		reasons, lines []string
		things         = map[string][]string{}
	)
	for _, change := range changes {
		if things[change.Why] == nil {
			reasons = append(reasons, change.Why)
		}
		things[change.Why] = append(things[change.Why], strings.ToValidUTF8(strings.Join(strings.Fields(change.What), " "), ""))
	}
	for _, why := range reasons {
		for i, line := range wrap(strings.TrimSuffix(input.Some(things[why], most)+": "+why, ": "), 48) {
			lines = append(lines, strings.Repeat(" ", 2*min(i, 1))+line)
		}
	}
	if lines == nil {
		return []string{"nothing"}
	}
	return lines
}

func wrap(text string, width uint) []string {
	return strings.Split(wordwrap.WrapString(text, width), "\n")
}
