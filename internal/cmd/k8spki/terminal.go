package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// colour is a code of ECMA-48.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// page is text for a person, in the making.
type page struct {
	strings.Builder
	coloured bool
}

// pageFor follows https://no-color.org.
func pageFor(w io.Writer) *page { return &page{coloured: isTerminal(w) && os.Getenv("NO_COLOR") == ""} }

func (p *page) paint(c colour, text string) string {
	if !p.coloured || c == plain {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (p *page) line(c colour, text string) { p.WriteString(p.paint(c, text) + "\n") }

// paragraph wraps text that may come from a node. Its first line begins with lead, and the others with as many spaces.
func (p *page) paragraph(lead, text string) {
	const width = 110
	wrapped := wordwrap.WrapString(printable(text), uint(width-len(lead)))
	p.line(plain, lead+strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", len(lead))))
}

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.String())
	return err
}

// printable spells out, as Go would, each character that could steer a terminal or break a line.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text { // a byte that is no UTF-8 becomes U+FFFD
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}

// count is a number with its noun.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// progress counts hosts on standard error: in one line that goes at the end on a terminal, and otherwise in a line for each tenth.
func (a app) progress() func(done, total int) {
	var (
		mutex sync.Mutex
		last  = -1
	)
	return func(done, total int) {
		mutex.Lock()
		defer mutex.Unlock()
		text := fmt.Sprintf("Looked at %d of %s", done, count(total, "host"))
		switch {
		case done <= last:
			return
		case isTerminal(a.stderr) && done == total:
			text = "\r\x1b[K"
		case isTerminal(a.stderr):
			text = "\r" + text
		case done == total || total > 10 && done*10/total > max(last, 0)*10/total:
			text += "\n"
		default:
			text = ""
		}
		last = done
		_, _ = io.WriteString(a.stderr, text)
	}
}
