package dataflow

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
)

// node is a Node in its place in the graph.
type node struct {
	Node
	inputs []*node
	out    edge
	// carried are the columns of out that some later node reads.
	carried columnar.Schema
	status  status

	// hidden is set for a node that the compiler put before another, whose name it shares.
	hidden bool
	// byEventTime and byWallClock say what the node waits for, if anything.
	byEventTime, byWallClock bool
	// feedsTime says that a later node waits for its watermark, and feedsTable that one takes its tombstones.
	feedsTime, feedsTable bool
	// feedsStream says that its rows can be late at such a node, as a table's cannot.
	feedsStream bool
	// loadsFirst says that it feeds a table which is read to its end first, and awaitsTables are those that its rows must wait for.
	loadsFirst   bool
	awaitsTables []*node
	// promisedKey is its key, if only a promise says that each value of that is in one partition.
	promisedKey []string
	// stepRows is zero unless it feeds a user's code.
	stepRows int
}

func (n *node) takesTombstones(input int) bool {
	if b := n.broadcastSide(input); b != nil {
		return b.TakesTombstones
	}
	join, ok := n.Step.(*Join)
	return ok && join.AsOf && input == 1
}

// readsTable reports whether an input is one that the node's rows look things up in.
func (n *node) readsTable(input int) bool {
	return n.broadcastSide(input) != nil || n.takesTombstones(input)
}

type status uint8

const (
	unvisited status = iota
	visiting
	sound
	broken // it, or a node before it, has a problem
)

// Job and node names go into topic names, which Kafka limits to 249 characters.
var (
	legalName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)
	legalTopic = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

const nameRule = "use up to 100 letters, digits, '.', '_' and '-', starting with a letter or digit"

type compiler struct {
	job      Definition
	problems Problems
	byName   map[string]*node
	declared []string
	ordered  []*node // each after its inputs
}

// Compile checks a definition and returns its plan, or all its problems.
func Compile(definition Definition) (*Plan, Problems) {
	c := &compiler{job: definition, byName: map[string]*node{}}
	if !legalName.MatchString(definition.Name) {
		c.report("").at("name").errorf("the job needs a name for its consumer group, and %q is not one: %s", definition.Name, nameRule)
	}
	if definition.OnError > DeadLetter {
		c.report("").at("on_error").errorf("%d is not an error policy: use Fail, Skip or DeadLetter", definition.OnError)
	}
	if len(definition.Nodes) == 0 {
		c.report("").at("nodes").errorf("the job has no nodes: start with a source")
	}
	for _, declared := range definition.Nodes {
		c.declare(declared)
	}
	for _, name := range c.declared {
		c.visit(c.byName[name])
	}
	c.checkStateNames(definition.DropState)
	plan := &Plan{Name: definition.Name, CutsOver: definition.CutsOver, onError: definition.OnError, dropState: definition.DropState, nodes: c.ordered}
	traceTime(plan)
	traceTables(plan)
	traceUsersCode(plan)
	c.collectTopics(plan)
	c.checkTableWriters(plan)
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	prune(plan.nodes)
	return plan, nil
}

func (c *compiler) report(node string) reporter { return reporter{problems: &c.problems, node: node} }

func (c *compiler) declare(declared Node) {
	if !legalName.MatchString(declared.Name) {
		c.report(declared.Name).errorf("%q cannot name a node: %s", declared.Name, nameRule)
	}
	if c.byName[declared.Name] != nil {
		c.report(declared.Name).errorf("two nodes have this name, and state belongs to the name: rename one")
		return
	}
	if declared.Step != nil {
		// describe writes into the step, and an earlier plan may be running on this one.
		step := reflect.ValueOf(declared.Step).Elem()
		own := reflect.New(step.Type())
		own.Elem().Set(step)
		declared.Step = own.Interface().(Step)
	}
	if step, ok := declared.Step.(formatted); ok {
		step.formats().setting = setting{c.job.Formats, schemaName(c.job.Name, declared.Name)}
	}
	if source, ok := declared.Step.(*Source); ok && c.job.Trial && !source.EventTime.allowsLate() {
		source.disorder = &disorder{}
	}
	c.byName[declared.Name] = &node{Node: declared}
	c.declared = append(c.declared, declared.Name)
}

// visit describes a node after its inputs. A node behind a broken one is left
// unchecked, since its problems would only be echoes.
func (c *compiler) visit(n *node) {
	if n.status != unvisited {
		return
	}
	n.status = visiting
	if !c.link(n) || n.Step == nil {
		n.status = broken
		return
	}
	edges := make([]edge, len(n.inputs))
	for i, input := range n.inputs {
		edges[i] = input.out
	}
	before := len(c.problems)
	n.out, n.status = n.Step.describe(edges, c.report(n.Name).at(n.Step.kind())), sound
	// A step with problems may still know its columns, and so let later nodes be checked.
	if len(n.out.columns) == 0 && (len(c.problems) > before || slices.ContainsFunc(edges, edge.hasUntyped)) {
		n.status = broken
	}
	if len(c.problems) == before && n.status == sound {
		c.insertApproach(n, edges)
	}
	c.ordered = append(c.ordered, n)
}

func (c *compiler) link(n *node) (ok bool) {
	report := c.report(n.Name).at("from")
	ok = n.Step == nil || checkInputCount(n, report)
	for i, name := range n.From {
		input := c.byName[name]
		switch {
		case input == nil:
			others := slices.DeleteFunc(slices.Clone(c.declared), func(other string) bool { return other == n.Name })
			report.errorf("no node %q to read from: %s", name, suggest.Among(name, others))
		case input.status == visiting:
			report.errorf("reading from %q makes a cycle: rows must flow one way, from sources to sinks", name)
		case slices.Contains(n.From[:i], name):
			report.errorf("%q is listed twice, which would double its rows: remove one", name)
		case input.Step != nil && input.Step.kind() == "sink":
			report.errorf("%q is a sink and gives no rows: read from the node that feeds it", name)
		default:
			c.visit(input)
			n.inputs, ok = append(n.inputs, input), ok && input.status == sound
			continue
		}
		ok = false
	}
	return ok
}

func checkInputCount(n *node, report reporter) bool {
	switch kind, count := n.Step.kind(), len(n.From); {
	case kind == "source" && count > 0:
		report.errorf("a source reads a topic, not a node: remove from")
	case kind == "merge" && count < 2:
		report.errorf("a merge needs two or more nodes, as in from: [a, b]")
	case kind == "join" && count != 2:
		report.errorf("a join needs two nodes, as in from: [left, right]")
	case kind != "source" && count == 0:
		report.errorf("it reads from no node: add from")
	case kind != "merge" && kind != "join" && count > 1 && n.broadcastSide(broadcastInput) == nil:
		report.errorf("it takes one node in from: join several with a merge first")
	default:
		return true
	}
	return false
}

func (c *compiler) checkStateNames(dropped []string) {
	claimed := map[string]string{}
	for _, name := range c.declared {
		old, report := c.byName[name].RenamedFrom, c.report(name).at("renamed_from")
		switch {
		case old == "":
		case c.byName[old] != nil:
			report.errorf("it is renamed from %q, which is still a node: two nodes cannot share state", old)
		case claimed[old] != "":
			report.errorf("node %q is also renamed from %q: two nodes cannot share state", claimed[old], old)
		case slices.Contains(dropped, old):
			report.errorf("it is renamed from %q, which drop_state lists: keep one of the two", old)
		}
		claimed[old] = name
	}
	for _, name := range dropped {
		if c.byName[name] != nil {
			c.report("").at("drop_state").errorf("drop_state lists %q, which is still a node: to start it empty, give the node a new name", name)
		}
	}
}

// prune works out, from the sinks back, which columns each node must carry.
func prune(ordered []*node) {
	wanted := map[*node]names{}
	for _, n := range slices.Backward(ordered) {
		n.carried = wanted[n].with(n.out.updateKey...).of(n.out.all())
		// A join asks both inputs for the columns of either, so wanted can name some that n lacks.
		for name := range n.Step.needs(n, names{}.with(n.carried.Names()...)) {
			for _, input := range n.inputs {
				wanted[input] = wanted[input].with(name)
			}
		}
	}
}
