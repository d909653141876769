package adopt

import (
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/mitchellh/go-wordwrap"
	"github.com/zclconf/go-cty/cty"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// lineWidth is where comments wrap, and where a list or an object gets a line for each part.
const lineWidth = 96

// body writes a block's arguments.
type body struct{ *hclwrite.Body }

func source(text string) hclwrite.Tokens {
	return hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: []byte(text)}}
}

func (b body) block(kind string, labels ...string) body {
	return body{b.AppendNewBlock(kind, labels).Body()}
}

// comment keeps to its lines whatever a cluster has put into the text. A further line begins with indent.
func (b body) comment(text, indent string) {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	line := "# " + strings.ReplaceAll(wordwrap.WrapString(text, lineWidth), "\n", "\n# "+indent)
	b.AppendUnstructuredTokens(hclwrite.Tokens{{Type: hclsyntax.TokenComment, Bytes: []byte(strings.TrimSpace(line) + "\n")}})
}

// paragraph begins a group of arguments.
func (b body) paragraph(comment string) {
	b.AppendNewline()
	b.comment(comment, "")
}

func (b body) expression(name, text string) { b.SetAttributeRaw(name, source(text)) }

func (b body) value(name string, value input.Value) { b.expression(name, literal(value)) }

// quoted is a string in which Terraform finds no template.
func quoted(text string) string {
	return string(hclwrite.TokensForValue(cty.StringVal(strings.ToValidUTF8(text, "\ufffd"))).Bytes())
}

// literal is laid out as people would write it. hclwrite gives every object several lines, and no list.
func literal(value input.Value) string {
	var parts []string
	switch value.Kind() {
	case input.KindText:
		return quoted(value.Text())
	case input.KindNumber, input.KindBool:
		return value.Text()
	case input.KindList:
		for _, item := range value.Items() {
			parts = append(parts, literal(item))
		}
		if line := "[" + strings.Join(parts, ", ") + "]"; fitsLine(line) && (len(parts) < 2 || value.Items()[0].Kind() != input.KindMap) {
			return line
		}
		return "[\n" + strings.Join(parts, ",\n") + ",\n]"
	case input.KindMap:
		isFlat := true
		for _, name := range value.Names() {
			parts, isFlat = append(parts, key(name)+" = "+literal(value.Get(name))), isFlat && value.Get(name).Kind() != input.KindMap
		}
		if line := "{ " + strings.Join(parts, ", ") + " }"; fitsLine(line) && isFlat {
			return line
		}
		return object(parts)
	}
	return "null"
}

func object(entries []string) string { return "{\n" + strings.Join(entries, "\n") + "\n}" }

func fitsLine(text string) bool { return len(text) <= lineWidth && !strings.Contains(text, "\n") }

func key(name string) string {
	if hclsyntax.ValidIdentifier(name) && !slices.Contains([]string{"for", "null", "true", "false"}, name) {
		return name
	}
	return quoted(name)
}
