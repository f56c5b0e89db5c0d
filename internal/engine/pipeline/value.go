package pipeline

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/op"
)

type file struct {
	lines    []string
	mistakes []mistake
	// typeMistakes counts the mistakes that spoil only their own column.
	typeMistakes int
	typesRead    int
	// loose are the mappings whose order means nothing, and the lists that one value could stand for.
	loose map[*yaml.Node]bool
}

// spoilers counts the mistakes that leave a step half read.
func (f *file) spoilers() int { return len(f.mistakes) - f.typeMistakes }

type mistake struct {
	// column is zero unless it is inside a setting's text.
	line, column int
	problem      op.Problem
}

func (m mistake) place() string {
	if m.column == 0 {
		return strconv.Itoa(m.line)
	}
	return fmt.Sprintf("%d:%d", m.line, m.column)
}

// value is a setting in the file. Its readers record a mistake and return a
// zero, so that reading goes on. The zero value is a setting that is absent.
type value struct {
	file      *file
	yaml      *yaml.Node
	line      int
	node, key string
}

func (v value) errorf(format string, args ...any) {
	v.file.mistakes = append(v.file.mistakes, mistake{line: v.line, problem: op.Problem{Node: v.node, Message: fmt.Sprintf(format, args...)}})
}

func (v value) present() bool { return v.yaml != nil }

func (v value) isEmpty() bool { return v.yaml == nil || v.yaml.Tag == "!!null" }

func (v value) is(kind yaml.Kind) bool { return !v.isEmpty() && v.yaml.Kind == kind }

func (v value) child(key string, line int, content *yaml.Node) value {
	if content.Kind == yaml.AliasNode {
		content = content.Alias
	}
	return value{file: v.file, yaml: content, line: line, node: v.node, key: key}
}

// entries returns a mapping's entries in order.
func (v value) entries() []value {
	if v.isEmpty() {
		return nil
	}
	if !v.is(yaml.MappingNode) {
		v.errorf("%s takes name: value pairs, indented under it", v.key)
		return nil
	}
	var entries []value
	for pair := range slices.Chunk(v.content(), 2) {
		entry := v.child(pair[0].Value, pair[0].Line, pair[1])
		if pair[0].Tag == "!!merge" {
			entry.errorf("YAML's << is not supported: write the entries out, or use an alias for all of %s", v.key)
			continue
		}
		if first := slices.IndexFunc(entries, func(e value) bool { return e.key == entry.key }); first >= 0 {
			entry.errorf("%q is already on line %d: remove or rename one", entry.key, entries[first].line)
			continue
		}
		entries = append(entries, entry)
	}
	return entries
}

// settings returns a mapping's entries by key, and reports unknown keys. A
// misspelt one is read as what it meant, so that it is not also reported missing.
func (v value) settings(known ...string) map[string]value {
	settings := map[string]value{}
	v.markLoose()
	for _, entry := range v.entries() {
		if slices.Contains(known, entry.key) {
			settings[entry.key] = entry
			continue
		}
		fix := suggest.Among(entry.key, known)
		entry.errorf("unknown setting %q: %s", entry.key, fix)
		for _, meant := range known {
			if strings.Contains(fix, strconv.Quote(meant)) && !settings[meant].present() {
				settings[meant] = entry
			}
		}
	}
	return settings
}

func (v value) markLoose() {
	if v.present() {
		v.file.loose[v.yaml] = true
	}
}

func (v value) text() string {
	switch {
	case v.present() && v.isTagged():
		v.errorf("YAML reads the ! that starts %s as a tag: put the value in quotes, or write not", v.key)
	case v.isEmpty():
	case !v.is(yaml.ScalarNode):
		v.errorf("%s takes one value: put it in quotes if it holds brackets or \": \"", v.key)
	default:
		return v.yaml.Value
	}
	return ""
}

// texts reads a list, or one value as a list of one.
func (v value) texts() []string {
	if v.isEmpty() {
		return nil
	}
	if !v.is(yaml.SequenceNode) {
		return []string{v.text()}
	}
	v.markLoose()
	var texts []string
	for _, item := range v.yaml.Content {
		texts = append(texts, v.child("each item of "+v.key, item.Line, item).text())
	}
	return texts
}

// choice returns the index of the value among choices, or 0 when it is absent.
func (v value) choice(choices ...string) int {
	if v.isEmpty() {
		return 0
	}
	at := slices.Index(choices, v.yaml.Value)
	if at < 0 {
		v.errorf("%s cannot be %q: %s", v.key, v.yaml.Value, suggest.Among(v.yaml.Value, choices))
	}
	return max(at, 0)
}

func (v value) flag() (on bool) {
	if !v.isEmpty() && v.yaml.Decode(&on) != nil {
		v.errorf("%s is true or false", v.key)
	}
	return on
}

// deepest returns the last setting that there is along a path of keys.
func (v value) deepest(path []string) value {
	if len(path) > 0 && v.is(yaml.MappingNode) {
		for pair := range slices.Chunk(v.yaml.Content, 2) {
			if pair[0].Value == path[0] {
				return v.child(path[0], pair[0].Line, pair[1]).deepest(path[1:])
			}
		}
	}
	return v
}

// locate places a problem of the setting. YAML folds lines and drops escapes, so a place in its text is found by the characters that are not spaces.
func (v value) locate(p op.Problem) mistake {
	m := mistake{line: v.line, problem: p}
	if p.Before == nil || !v.is(yaml.ScalarNode) || !strings.HasPrefix(v.yaml.Value, *p.Before) {
		return m
	}
	solid := func(text string) []rune { return []rune(strings.Join(strings.Fields(text), "")) }
	wanted := solid(v.yaml.Value)
	wanted = wanted[:min(len(wanted), len(solid(*p.Before))+1)]
	line, skipped := v.yaml.Line, v.yaml.Column-1
	if v.yaml.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		line, skipped = line+1, 0
	}
	for ; len(wanted) > 0 && line <= len(v.file.lines); line, skipped = line+1, 0 {
		for at, char := range []rune(v.file.lines[line-1]) {
			if at >= skipped && len(wanted) > 0 && char == wanted[0] {
				m.line, m.column, m.problem.Before, wanted = line, at+1, nil, wanted[1:]
			}
		}
	}
	return m
}

// has reports whether a mapping holds the first key of a path.
func (v value) has(path []string) bool {
	for pair := range slices.Chunk(v.yaml.Content, 2) {
		if len(path) > 0 && pair[0].Value == path[0] {
			return true
		}
	}
	return false
}
