package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
)

// writeJSON also escapes the characters that JSON allows and a terminal obeys. They can stand only in strings.
func writeJSON(w io.Writer, report audit.Report) error {
	text, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // it keeps its first error
	for _, r := range string(text) + "\n" {
		if r == '\n' || unicode.IsPrint(r) {
			_, _ = out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			_, _ = fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return out.Flush()
}

// gauge is a metric in Prometheus's text format.
type gauge struct {
	name, help string
	// series are labels as they are written, and values theirs.
	series []string
	values map[string]int64
}

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// set takes the labels as pairs of a name and a value. A series may be written only once.
func (g *gauge) set(value int64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+escapeLabel.Replace(printable(pair[1]))+`"`)
	}
	series := g.name
	if pairs != nil {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	if _, seen := g.values[series]; !seen {
		g.series = append(g.series, series)
	}
	g.values[series] = value
}

func writePrometheus(w io.Writer, report audit.Report) error {
	var gauges []*gauge
	define := func(name, help string) *gauge {
		gauges = append(gauges, &gauge{name: "k8spki_" + name, help: help, values: map[string]int64{}})
		return gauges[len(gauges)-1]
	}
	define("check_timestamp_seconds", "When the hosts were checked.").set(report.At.Unix())
	checked := define("host_checked", "1 if the host could be looked at, and 0 if not.")
	faults := define("host_faults", "How many faults the host has.")
	ends := define("certificate_expiration_timestamp_seconds", "When a certificate that is in use expires.")
	due := define("certificate_due_timestamp_seconds", "When it is due for renewal.")

	perHost := map[string]int64{}
	for _, finding := range report.Faults {
		perHost[finding.Host]++
	}
	for _, host := range report.Hosts {
		if host.Error != "" {
			checked.set(0, "host", host.Host)
			continue
		}
		checked.set(1, "host", host.Host)
		faults.set(perHost[host.Host], "host", host.Host)
		for _, cert := range host.Certificates {
			labels := []string{"host", host.Host, "name", cert.Name, "path", cert.Path, "common_name", cert.CommonName, "serial", cert.Serial}
			ends.set(cert.NotAfter.Unix(), labels...)
			due.set(cert.DueAt.Unix(), labels...)
		}
	}
	list := func(g *gauge, findings []audit.Finding) {
		for _, finding := range findings {
			g.set(1, "host", finding.Host, "check", finding.Check, "path", finding.Path)
		}
	}
	list(define("fault", "1 for each check that finds a fault with a host's file."), report.Faults)
	list(define("advice", "1 for each check that has advice for a host."), report.Advice)

	var text strings.Builder
	for _, g := range gauges {
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s gauge\n", g.name, g.help)
		for _, series := range g.series {
			fmt.Fprintln(&text, series, g.values[series])
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
