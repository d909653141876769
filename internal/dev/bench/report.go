package bench

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// median takes the middle value of each figure.
func median(runs []result) result {
	middle := runs[0]
	for _, step := range []func(*result) *usage{
		func(r *result) *usage { return &r.apply }, func(r *result) *usage { return &r.plan }, func(r *result) *usage { return &r.addNode },
	} {
		var all []usage
		for _, run := range runs {
			all = append(all, *step(&run))
		}
		slices.SortFunc(all, func(a, b usage) int { return int(a.wall - b.wall) })
		*step(&middle) = all[len(all)/2]
	}
	return middle
}

func report(out io.Writer, size Size, runs int, limit time.Duration, results []result) {
	keys := "ECDSA"
	if size.RSA {
		keys = "RSA-2048"
	}
	if size.Remote {
		keys += ", remote state"
	}
	_, _ = fmt.Fprintf(out, "\n| %d workers, %s, median of %d | default | compact | keys on nodes | hashicorp/tls | floor | tls ÷ default | tls ÷ compact | tls ÷ keys on nodes |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n", size.Workers, keys, runs)
	for _, row := range []struct {
		name, format string
		of           func(result) float64
	}{
		{"First apply", "%.1f s", func(r result) float64 { return r.apply.wall.Seconds() }},
		{"Idle plan", "%.2f s", func(r result) float64 { return r.plan.wall.Seconds() }},
		{"Add one node", "%.2f s", func(r result) float64 { return r.addNode.wall.Seconds() }},
		{"Plan of a renewal, lines", "%.0f", func(r result) float64 { return float64(r.renewalLines) }},
		{"Plan of a renewal, warnings", "%.0f", func(r result) float64 { return float64(r.renewalWarnings) }},
		{"State", "%.2f MB", func(r result) float64 { return float64(r.stateBytes) / 1e6 }},
		{"Provider's CPU, first apply", "%.2f s", func(r result) float64 { return r.apply.providerCPU.Seconds() }},
		{"Provider's CPU, idle plan", "%.2f s", func(r result) float64 { return r.plan.providerCPU.Seconds() }},
		{"Provider's peak memory", "%.0f MiB", func(r result) float64 {
			return float64(max(r.apply.providerPeakKiB, r.plan.providerPeakKiB, r.addNode.providerPeakKiB)) / 1024
		}},
	} {
		// A figure from a run that hit the cap is a lower bound.
		show := func(format string, value float64, atLeast bool) string {
			switch {
			case value == 0:
				return "–"
			case atLeast:
				return "≥ " + fmt.Sprintf(format, value)
			}
			return fmt.Sprintf(format, value)
		}
		ratio := func(a, b result) string {
			if b.capped || row.of(b) == 0 {
				return "–"
			}
			return show("%.2f×", row.of(a)/row.of(b), a.capped)
		}
		cell := func(r result) string { return show(row.format, row.of(r), r.capped) }
		_, _ = fmt.Fprintf(out, "|"+strings.Repeat(" %s |", 9)+"\n", row.name, cell(results[separate]), cell(results[compact]), cell(results[onNodes]), cell(results[theirs]), cell(results[floor]),
			ratio(results[theirs], results[separate]), ratio(results[theirs], results[compact]), ratio(results[theirs], results[onNodes]))
	}
	if slices.ContainsFunc(results, func(r result) bool { return r.capped }) {
		_, _ = fmt.Fprintf(out, "\n≥: a command hit the cap of %s, and the later ones were not run.\n", limit)
	}
}
