package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// row is a line of the table. Its last cell is in its colour, and does not widen a column.
type row struct {
	cells  []string
	colour colour
}

func writeTable(w io.Writer, report audit.Report) error {
	p := pageFor(w)
	rows := []row{{cells: []string{"HOST", "CERTIFICATE", "COMMON NAME", "READ BY", "EXPIRES", "LEFT"}}}
	var certificates, unseen int
	for _, host := range report.Hosts {
		if host.Error != "" {
			rows, unseen = append(rows, row{[]string{host.Host, "not checked: " + host.Error}, red}), unseen+1
		}
		for _, cert := range host.Certificates {
			left, colour := timeLeft(cert, report.At)
			readers := cmp.Or(strings.ReplaceAll(input.List(cert.ReadBy), "kube-", ""), "-")
			rows = append(rows, row{[]string{host.Host, cert.Name, shortened(cmp.Or(cert.CommonName, "-")), readers, cert.NotAfter.Format(time.DateOnly), left}, colour})
			certificates++
		}
	}
	p.table(rows)
	p.findings("FAULTS", red, report.Faults)
	p.findings("ADVICE", yellow, report.Advice)

	summary, colour := fmt.Sprintf("%s on %s: ", count(certificates, "certificate"), count(len(report.Hosts)-unseen, "host")), red
	if len(report.Faults) > 0 {
		summary += count(len(report.Faults), "fault") + "."
	} else if summary += "no faults."; unseen == 0 {
		colour = green
	}
	switch {
	case unseen == len(report.Hosts):
		summary = "Nothing could be checked."
	case unseen > 0:
		summary += " " + count(unseen, "host") + " could not be checked."
	}
	p.line(plain, "")
	p.line(colour, summary)
	return p.writeTo(w)
}

// shortened keeps one long name from pushing the dates off the screen.
func shortened(text string) string {
	const most = 40
	if runes := []rune(printable(text)); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

func timeLeft(cert audit.Certificate, now time.Time) (string, colour) {
	left := cert.NotAfter.Sub(now)
	text := fmt.Sprintf("%dmin", left/time.Minute)
	switch {
	case left < 0:
		return "expired", red
	case now.Before(cert.NotBefore):
		return "not yet valid", red
	case left >= 2*renewal.Year:
		text = fmt.Sprintf("%dy", left/renewal.Year)
	case left >= 2*renewal.Day:
		text = fmt.Sprintf("%dd", left/renewal.Day)
	case left >= 2*time.Hour:
		text = fmt.Sprintf("%dh", left/time.Hour)
	}
	if renewal.Passed(cert.DueAt, now) {
		return text + ", due", yellow
	}
	return text, plain
}

// table lines the cells up itself, since text/tabwriter would count a colour's code, and end a column at a short row.
func (p *page) table(rows []row) {
	widths := make([]int, len(rows[0].cells))
	for _, r := range rows {
		for i := range r.cells {
			if r.cells[i] = printable(r.cells[i]); i < len(r.cells)-1 {
				widths[i] = max(widths[i], utf8.RuneCountInString(r.cells[i]))
			}
		}
	}
	for _, r := range rows {
		last := len(r.cells) - 1
		for i, cell := range r.cells[:last] {
			p.WriteString(cell + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2))
		}
		p.line(r.colour, r.cells[last])
	}
}

// entry is a finding as a person reads it: once for all the hosts and files that have it alike.
type entry struct {
	audit.Finding
	hosts, paths []string
}

func entriesOf(findings []audit.Finding) (entries []*entry) {
	var distinct []audit.Finding
	hosts := map[audit.Finding][]string{}
	for _, finding := range findings {
		host := finding.Host
		if finding.Host = ""; hosts[finding] == nil {
			distinct = append(distinct, finding)
		}
		hosts[finding] = append(hosts[finding], host)
	}
	byHosts := map[audit.Finding]*entry{}
	for _, finding := range distinct {
		alike := finding
		if alike.Host, alike.Path = fmt.Sprintf("%q", hosts[finding]), ""; byHosts[alike] == nil {
			byHosts[alike] = &entry{Finding: finding, hosts: hosts[finding]}
			entries = append(entries, byHosts[alike])
		}
		byHosts[alike].paths = append(byHosts[alike].paths, finding.Path)
	}
	return entries
}

func (p *page) findings(heading string, c colour, findings []audit.Finding) {
	for i, e := range entriesOf(findings) {
		if p.line(plain, ""); i == 0 {
			p.line(bold, heading)
		}
		p.line(plain, p.paint(c, e.Check)+" on "+printable(input.List(e.hosts)))
		if e.Path != "" {
			p.paragraph("  In:     ", input.List(e.paths))
		}
		p.paragraph("  Cause:  ", e.Cause+".")
		p.paragraph("  Remedy: ", e.Remedy+".")
	}
}
