package pipeline

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/internal/base/text"
)

// lineBreak matches what YAML counts lines by.
var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

var (
	codeFence = regexp.MustCompile("(?m)^```[a-zA-Z]*[ \t]*\r?$")
	indent    = regexp.MustCompile(`(?m)^[ \t]+`)
	// typeset matches what word processors and web pages put for quotes and spaces. It
	// first matches comments and plain quotes, so that what stands in them is passed over.
	typeset = regexp.MustCompile(`(?:^|[ \t\r\n])#[^\r\n]*|"(?:[^"\\]|\\.)*"|\B'[^']*'|` +
		`--[ \t][^\r\n]*|(?s:/\*.*?\*/|\$\w*\$.*?\$\w*\$)|\b[eE]'(?:[^'\\]|\\.)*'|` + // SQL's
		`[“„][^"“”\r\n]*[”“]|\B‘[^'‘\r\n]*?’\B|[\x{a0}\x{2007}\x{202f}\x{3000}]`)
)

// decodeText undoes what editors and copying do to a file. Every line keeps its number.
func decodeText(content []byte) (string, error) {
	decoded := text.Decode(content)
	if i, err := text.Check(lineBreak.Split(decoded, -1)...); err != nil {
		return "", fmt.Errorf("line %d: %w", i+1, err)
	}
	source := codeFence.ReplaceAllString(strings.TrimRight(decoded, "\x1a"), "")
	return expandTabs(typeset.ReplaceAllStringFunc(source, asTyped)), nil
}

func asTyped(match string) string {
	switch runes := []rune(match); {
	case len(runes) == 1 && runes[0] >= utf8.RuneSelf:
		return " "
	case runes[0] == '“' || runes[0] == '„':
		return `"` + string(runes[1:len(runes)-1]) + `"`
	case runes[0] == '‘':
		return "'" + string(runes[1:len(runes)-1]) + "'"
	}
	return match
}

// expandTabs indents with spaces, if every usual width of a tab that gives YAML gives the same.
func expandTabs(source string) string {
	if !strings.Contains(source, "\t") || yaml.Unmarshal([]byte(source), new(yaml.Node)) == nil {
		return source
	}
	chosen, meaning := source, any(nil)
	for _, width := range []int{2, 4, 6, 8} {
		expanded := indent.ReplaceAllStringFunc(source, func(blanks string) string {
			column := 0
			for _, c := range blanks {
				column++
				if c == '\t' {
					column = (column + width - 1) / width * width
				}
			}
			return strings.Repeat(" ", column)
		})
		var document any
		if yaml.Unmarshal([]byte(expanded), &document) != nil {
			continue
		}
		if meaning != nil && !reflect.DeepEqual(meaning, document) {
			return source
		}
		chosen, meaning = expanded, document
	}
	return chosen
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
