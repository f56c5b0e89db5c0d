// Package pipeline reads pipeline files.
package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/internal/engine/plan"
)

// Compile returns the plan for a pipeline file, or an error with a line for every mistake.
func Compile(fileName string, text []byte, options ...func(*plan.Definition)) (*plan.Plan, error) {
	source, err := decodeText(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fileName, err)
	}
	root, err := parseYAML(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fileName, err)
	}
	f := &file{lines: lineBreak.Split(source, -1), loose: map[*yaml.Node]bool{}}
	top := value{file: f, yaml: root, line: root.Line}
	job := readJob(top)
	if len(f.mistakes) == 0 {
		job.FileDigest = top.digest(map[*yaml.Node]string{})
	}
	job.Formats.Dir = filepath.Dir(fileName)
	for _, apply := range options {
		apply(&job)
	}
	plan, problems := plan.Compile(job)
	unread := f.mistakes
	for _, p := range problems {
		path := p.Path
		if p.Node != "" {
			path = append([]string{"nodes", p.Node}, path...)
		}
		found := top.deepest(path).locate(p)
		// A top-level setting that could not be read is missing too, which is no news.
		if p.Node != "" || !top.has(path) || !slices.ContainsFunc(unread, func(m mistake) bool { return m.line == found.line && m.problem.Node == "" }) {
			f.mistakes = append(f.mistakes, found)
		}
	}
	if len(f.mistakes) == 0 {
		return plan, nil
	}
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	lines := make([]string, len(f.mistakes))
	for i, m := range f.mistakes {
		lines[i] = fmt.Sprintf("%s:%s: %v", fileName, m.place(), m.problem)
	}
	return nil, errors.New(strings.Join(lines, "\n"))
}

func parseYAML(text string) (*yaml.Node, error) {
	var document, extra yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty: a pipeline needs name and nodes")
	case err != nil:
		return nil, fmt.Errorf("%w. Indent with spaces, not tabs, and quote an expression that holds \": \" or starts with a quote, bracket or !, or stands inside {} and holds ? or a bracket", err)
	case document.Content[0].Kind != yaml.MappingNode:
		return nil, errors.New("this is not a pipeline file: it should start with name and nodes")
	}
	err := decoder.Decode(&extra)
	if !errors.Is(err, io.EOF) && (err != nil || extra.Content[0].Tag != "!!null") {
		return nil, errors.New("the file holds more than one YAML document: keep one job in each file")
	}
	return document.Content[0], nil
}

var policies = []string{plan.Fail: "fail", plan.Skip: "skip", plan.DeadLetter: "dead_letter"}

func readJob(top value) plan.Definition {
	settings := top.settings("name", "on_error", "drop_state", "nodes")
	job := plan.Definition{
		Name:      settings["name"].text(),
		OnError:   plan.Policy(settings["on_error"].choice(policies...)),
		DropState: settings["drop_state"].texts(),
	}
	settings["nodes"].markLoose()
	for _, entry := range settings["nodes"].entries() {
		entry.node = entry.key
		job.Nodes = append(job.Nodes, readNode(entry))
	}
	return job
}
