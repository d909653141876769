package userdata

import (
	"regexp"
	"strings"
)

var (
	jinjaTag       = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)
	jinjaStatement = regexp.MustCompile(`\{%[-+]?\s*(end)?(?:if|for|raw|macro|block|call|filter|with)\b`)
)

// maskJinja makes a template readable as YAML, with every character where it was:
// expressions become a word, and statements and comments become spaces.
func maskJinja(template string) string {
	return jinjaTag.ReplaceAllStringFunc(template, func(tag string) string {
		fill := ' '
		if strings.HasPrefix(tag, "{{") {
			fill = 'x'
		}
		return strings.Map(func(r rune) rune {
			if r == '\n' {
				fill = ' '
				return r
			}
			return fill
		}, tag)
	})
}

// insideJinjaBlock reports whether before leaves an if, a for or the like open.
func insideJinjaBlock(before string) bool {
	depth := 0
	for _, statement := range jinjaStatement.FindAllStringSubmatch(before, -1) {
		if statement[1] == "" {
			depth++
		} else {
			depth--
		}
	}
	return depth > 0
}
