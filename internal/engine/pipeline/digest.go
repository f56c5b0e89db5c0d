package pipeline

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// token matches a quoted text, a word, or any other character but a space.
var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `|[\pL\pN_]+|\S`)

// digest hashes a value that has been read, in a way that no comment or layout changes.
// Known holds those that are done or under way, which bounds what aliases cost.
func (v value) digest(known map[*yaml.Node]string) string {
	if digest, ok := known[v.yaml]; ok {
		return digest
	}
	known[v.yaml] = ""
	var items []string
	kind := yaml.MappingNode
	switch {
	case v.is(yaml.ScalarNode):
		kind, items = yaml.ScalarNode, token.FindAllString(v.yaml.Value, -1)
	case v.is(yaml.SequenceNode):
		kind = yaml.SequenceNode
		for _, item := range v.content() {
			items = append(items, v.child(v.key, item.Line, item).digest(known))
		}
	default:
		for _, entry := range v.entries() {
			items = append(items, entry.key+":"+entry.digest(known))
		}
	}
	if kind == yaml.MappingNode && v.file.loose[v.yaml] {
		slices.Sort(items)
	}
	known[v.yaml] = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %q", kind, items)))
	if kind == yaml.SequenceNode && v.file.loose[v.yaml] && len(items) == 1 {
		known[v.yaml] = items[0]
	}
	return known[v.yaml]
}
