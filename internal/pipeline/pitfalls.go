package pipeline

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// lineBreak matches what YAML counts lines by.
var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

// decodeText follows a byte order mark, which Windows tools like to write.
func decodeText(text []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return string(decoded), err
}

// isTagged looks at the file itself, since YAML drops a lone ! without a trace,
// which would turn "! done" into its opposite.
func (v value) isTagged() bool {
	if v.yaml.Style&yaml.TaggedStyle != 0 {
		return true
	}
	if v.yaml.Line < 1 || v.yaml.Line > len(v.file.lines) {
		return false
	}
	line := []rune(v.file.lines[v.yaml.Line-1])
	return v.yaml.Column >= 1 && v.yaml.Column <= len(line) && line[v.yaml.Column-1] == '!'
}

// content returns the items of a list, or the keys and values of a mapping. It
// undoes what YAML does to {price: decimal(10,2)}, which it reads as
// "price: decimal(10" and a key "2)".
func (v value) content() []*yaml.Node {
	if v.yaml.Style&yaml.FlowStyle == 0 {
		return v.yaml.Content
	}
	step := 1
	if v.is(yaml.MappingNode) {
		step = 2
	}
	var joined []*yaml.Node
	var previous *yaml.Node
	for i := 0; i < len(v.yaml.Content); i += step {
		item := v.yaml.Content[i : i+step]
		piece, last := item[0], len(joined)-1
		if last < 0 || !isUnclosed(joined[last]) || piece.Kind != yaml.ScalarNode || step == 2 && item[1].Tag != "!!null" {
			joined, previous = append(joined, item...), item[step-1]
			continue
		}
		if piece.Style != 0 {
			v.child(v.key, piece.Line, piece).errorf("YAML splits %s… at its commas, and drops the quotes inside: put all of it in quotes", joined[last].Value)
		}
		spaces := 1
		if piece.Line == previous.Line {
			spaces = max(0, piece.Column-previous.Column-utf8.RuneCountInString(previous.Value)-1)
		}
		whole := *joined[last]
		whole.Value += "," + strings.Repeat(" ", spaces) + piece.Value
		joined[last], previous = &whole, piece
	}
	return joined
}

func isUnclosed(n *yaml.Node) bool {
	return n.Style == 0 && strings.Count(n.Value, "(") > strings.Count(n.Value, ")")
}
