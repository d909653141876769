package change

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Kind is a sort of refusal that a user may knowingly overrule.
type Kind string

// The kinds, as the part of an ID before the colon.
const (
	NameKind     Kind = "name"
	TokenKeyKind Kind = "token-key"
	FileKind     Kind = "file"
	NodeKind     Kind = "node"
	QuorumKind   Kind = "quorum"
	PodKind      Kind = "pod"
)

func kinds() []Kind { return []Kind{NameKind, TokenKeyKind, FileKind, NodeKind, QuorumKind, PodKind} }

// ID names one refusal, as in "name:lb.example.com".
type ID string

// Of is the ID of the refusal about subject.
func (k Kind) Of(subject string) ID { return ID(string(k) + ":" + subject) }

// Accept is the list of refusals that a user has overruled. The zero Accept overrules none.
type Accept struct{ patterns []*regexp.Regexp }

// ParseAccept reads IDs in which * matches any text after the colon.
func ParseAccept(entries []string) (Accept, error) {
	var accept Accept
	for _, entry := range input.Set(entries) {
		prefix, subject, _ := strings.Cut(entry, ":")
		kind, subject := Kind(strings.ToLower(input.Trim(prefix))), input.Trim(subject)
		if !slices.Contains(kinds(), kind) || subject == "" {
			return Accept{}, fmt.Errorf(`%s is not the id of a refusal; copy the one at the end of the refusal, such as "name:lb.example.com". An id begins with one of %s, and a colon`,
				input.Quote(entry), input.List(kinds()))
		}
		if kind == NameKind {
			subject = strings.TrimSuffix(strings.ToLower(subject), ".")
		}
		pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(string(kind.Of(subject))), `\*`, ".*") + "$")
		if err != nil {
			return Accept{}, fmt.Errorf("%s is not valid text; type it again", input.Quote(entry))
		}
		accept.patterns = append(accept.patterns, pattern)
	}
	return accept, nil
}

// Allows reports whether the user has overruled the refusal.
func (a Accept) Allows(id ID) bool {
	return slices.ContainsFunc(a.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(string(id)) })
}

// AcceptLine is the argument that overrules these refusals, for the user to paste.
func AcceptLine(ids []ID) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = string(id)
	}
	return "accept = " + hclList(input.Set(texts))
}

// hclList writes texts as a list in which Terraform finds no template.
func hclList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = hclText(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func hclText(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("%q", text))
}
