//go:build peers

package sqltest

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/pipeline"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/sql"
	"github.com/varve-stream/varve/internal/engine/sql/bind"
)

// table is a source. Without a key it is a stream.
type table struct {
	name string
	// columns are as [columnar.ParseSchema] reads them.
	columns   string
	key       []string
	eventTime string
}

// The query's node, and the topics of its sinks.
const (
	resultNode  = "result"
	eventsTopic = "events"
	keyedTopic  = "keyed"
)

func (t table) schema() columnar.Schema {
	schema, err := columnar.ParseSchema(t.columns)
	if err != nil {
		panic(err)
	}
	return schema
}

func (t table) node() string {
	var columns []string
	for _, f := range t.schema() {
		columns = append(columns, fmt.Sprintf("%q: %q", f.Name, f.Type))
	}
	settings := ""
	if t.key != nil {
		settings = ", changes: upsert, primary_key: [" + strings.Join(t.key, ", ") + "]"
	}
	if t.eventTime != "" {
		settings = ", event_time: {column: " + t.eventTime + ", lateness: 30m}"
	}
	return fmt.Sprintf("  %s: {source: {topic: %[1]s, columns: {%s}%s}}\n", t.name, strings.Join(columns, ", "), settings)
}

var words = regexp.MustCompile(`\w+`)

// pipelineOf has a query, the tables that it names, and a sink of its changes.
func pipelineOf(tables []table, query string) string {
	text := "name: job\non_error: fail\nnodes:\n  " + resultNode + ":\n    sql: |\n      " + strings.ReplaceAll(strings.TrimSpace(query), "\n", "\n      ") + "\n"
	names := words.FindAllString(strings.ToLower(query), -1)
	named := slices.DeleteFunc(slices.Clone(tables), func(t table) bool { return !slices.Contains(names, t.name) })
	if len(named) == 0 {
		named = tables[:1] // a job needs a source
	}
	for _, t := range named {
		text += t.node()
	}
	return text + "  events: {from: " + resultNode + ", sink: {topic: " + eventsTopic + ", changes: debezium}}\n"
}

// refusal is a query that was not compiled, and says where its mistake is.
type refusal struct{ error }

var placed = regexp.MustCompile(`^job\.yaml:\d+:\d+: `)

// compile plans a query's job. If the result claims to have a key, a second sink relies on it.
func compile(tables []table, query string) (compiled *plan.Plan, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	text := pipelineOf(tables, query)
	compiled, err = pipeline.Compile("job.yaml", []byte(text))
	switch {
	case err != nil && placed.MatchString(err.Error()):
		return nil, refusal{err}
	case err != nil:
		return nil, fmt.Errorf("refused with no place in the query: %w", err)
	case resultOf(compiled).TableKey == nil:
		return compiled, nil
	}
	return pipeline.Compile("job.yaml", []byte(text+"  keyed: {from: "+resultNode+", sink: {topic: "+keyedTopic+"}}\n"))
}

func resultOf(compiled *plan.Plan) plan.NodeInfo {
	nodes := compiled.Nodes()
	return nodes[slices.IndexFunc(nodes, func(n plan.NodeInfo) bool { return n.Name == resultNode })]
}

// sources shows a job's nodes to the binder.
type sources struct{ *plan.Plan }

func (s sources) Names() []string { return s.Inputs }

func (s sources) Table(name string) (op.Edge, bool) { return s.Named(name).Out, true }

// planOf spells the plan of a query that has been compiled.
func planOf(compiled *plan.Plan, query string) string {
	bound, err := bind.Bind(query, sources{compiled})
	if err != nil {
		return err.Error()
	}
	root, err := sql.Plan(bound.Plan)
	if err != nil {
		return err.Error()
	}
	return root.String()
}

// graphOf lists the engine's nodes.
func graphOf(compiled *plan.Plan) (text string) {
	for _, n := range compiled.Graph {
		var inputs []string
		for _, input := range n.Inputs {
			inputs = append(inputs, input.Name)
		}
		text += fmt.Sprintf("  %s = %s%v: %s\n", n.Name, n.Step.Kind().Name, inputs, n.Out.Columns)
	}
	return text
}
