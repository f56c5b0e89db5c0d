package op

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Problem is one fault in a definition.
type Problem struct {
	// Node is empty for a fault of the job as a whole.
	Node string
	// Path leads to the faulty setting, by the keys of a pipeline file.
	Path    []string
	Message string
	// Before, if not nil, is the setting's text up to the fault.
	Before *string
}

// Error indents all lines but the first, so that each problem in a list stands out.
func (p Problem) Error() string {
	message := strings.ReplaceAll(p.Message, "\n", "\n    ")
	if p.Before != nil {
		lines := strings.Split(*p.Before, "\n")
		message = fmt.Sprintf("line %d, column %d: %s", len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1, message)
	}
	if p.Node == "" {
		return message
	}
	return fmt.Sprintf("node %q: %s", p.Node, message)
}

// Problems is every fault in a definition.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// Reporter records problems under one node and path.
type Reporter struct {
	Problems  *Problems
	Job, Node string
	Formats   codec.Environment
	path      []string
	before    *string
}

// At leads further, by the keys of a pipeline file.
func (r Reporter) At(keys ...string) Reporter {
	r.path = slices.Concat(r.path, keys)
	return r
}

// After leads into a setting's text, to just after some start of it.
func (r Reporter) After(start string) Reporter {
	r.before = &start
	return r
}

// Errorf records a problem.
func (r Reporter) Errorf(format string, args ...any) {
	*r.Problems = append(*r.Problems, Problem{r.Node, r.path, fmt.Sprintf(format, args...), r.before})
}

// Count is the number of problems so far, in any node.
func (r Reporter) Count() int { return len(*r.Problems) }

// ResolveFormat returns nil after reporting a problem.
func (r Reporter) ResolveFormat(spec codec.Spec, part codec.Part) *codec.Format {
	key := "format"
	part.Name = schemaName(r.Job) + "." + schemaName(r.Node)
	if part.IsKey {
		key, part.Name = "key_format", part.Name+"_key"
	}
	format, err := codec.Resolve(r.Formats, spec, part)
	if err != nil {
		r.At(key).Errorf("%v", err)
		return nil
	}
	return format
}

var illegalInSchemaName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// schemaName makes a name one that every schema language allows.
func schemaName(name string) string {
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	return illegalInSchemaName.ReplaceAllString(name, "_")
}

var legalTopic = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// CheckTopicName reports a name that Kafka would refuse.
func CheckTopicName(topic string, report Reporter) {
	if !legalTopic.MatchString(topic) || strings.Trim(topic, ".") == "" {
		report.Errorf("%q is not a topic name: use up to 249 letters, digits, '.', '_' and '-'", topic)
	}
}

// Shorten cuts text for a message.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
