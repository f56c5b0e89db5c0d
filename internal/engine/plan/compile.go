package plan

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
)

type status uint8

const (
	unvisited status = iota
	visiting
	sound
	broken // it, or a node before it, has a problem
)

// Job and node names go into topic names, which Kafka limits to 249 characters.
var legalName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

const nameRule = "use up to 100 letters, digits, '.', '_' and '-', starting with a letter or digit"

type compiler struct {
	job      Definition
	problems op.Problems
	byName   map[string]*Node
	declared []string
	ordered  []*Node // each after its inputs
}

// Compile checks a definition and returns its plan, or all its problems.
func Compile(definition Definition) (*Plan, op.Problems) {
	c := &compiler{job: definition, byName: map[string]*Node{}}
	if !legalName.MatchString(definition.Name) {
		c.report("").At("name").Errorf("the job needs a name for its consumer group, and %q is not one: %s", definition.Name, nameRule)
	}
	if definition.OnError > DeadLetter {
		c.report("").At("on_error").Errorf("%d is not an error policy: use Fail, Skip or DeadLetter", definition.OnError)
	}
	if len(definition.Nodes) == 0 {
		c.report("").At("nodes").Errorf("the job has no nodes: start with a source")
	}
	for _, declared := range definition.Nodes {
		c.declare(declared)
	}
	for _, name := range c.declared {
		c.visit(c.byName[name])
	}
	c.checkStateNames(definition.DropState)
	plan := &Plan{Name: definition.Name, CutsOver: definition.CutsOver, OnError: definition.OnError, dropState: definition.DropState, trial: definition.Trial, fileDigest: definition.FileDigest, Graph: c.ordered}
	traceTime(plan)
	c.checkTimeOfTables(plan)
	c.checkLookedUpJoins(plan)
	traceTables(plan)
	c.checkLookups(plan)
	traceUsersCode(plan)
	c.collectTopics(plan)
	c.checkTableWriters(plan)
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	layOut(plan.Graph)
	traceFeeds(plan)
	return plan, nil
}

func (c *compiler) report(node string) op.Reporter {
	return op.Reporter{Problems: &c.problems, Job: c.job.Name, Node: node, Formats: c.job.Formats}
}

func (c *compiler) declare(declared NodeDef) {
	if !legalName.MatchString(declared.Name) {
		c.report(declared.Name).Errorf("%q cannot name a node: %s", declared.Name, nameRule)
	}
	if c.byName[declared.Name] != nil {
		c.report(declared.Name).Errorf("two nodes have this name, and state belongs to the name: rename one")
		return
	}
	if declared.Step != nil {
		declared.Step = copyOf(declared.Step)
	}
	c.byName[declared.Name] = &Node{NodeDef: declared}
	c.declared = append(c.declared, declared.Name)
}

// copyOf returns a step for Plan to write into, since an earlier plan may be running on this one.
func copyOf(step op.Step) op.Step {
	own := reflect.New(reflect.TypeOf(step).Elem())
	own.Elem().Set(reflect.ValueOf(step).Elem())
	return own.Interface().(op.Step)
}

// visit describes a node after its inputs. A node behind a broken one is left
// unchecked, since its problems would only be echoes.
func (c *compiler) visit(n *Node) {
	if n.status != unvisited {
		return
	}
	n.status = visiting
	if !c.link(n) || n.Step == nil {
		n.status = broken
		return
	}
	report := c.report(n.Name).At(n.Step.Kind().Name)
	if composer, ok := n.Step.(op.Composer); ok && !c.compose(n, composer, report) {
		n.status = broken
		return
	}
	c.describe(n, report)
}

// describe is for a node whose inputs are sound.
func (c *compiler) describe(n *Node, report op.Reporter) {
	if !c.prepare(n, report) {
		n.status = broken
		return
	}
	edges, before := edgesOf(n.Inputs), len(c.problems)
	c.plan(n, edges, report)
	// A step with problems may still know its columns, and so let later nodes be checked.
	if len(n.Out.Columns) == 0 && (len(c.problems) > before || slices.ContainsFunc(edges, op.Edge.HasUntyped)) {
		n.status = broken
	}
	if len(c.problems) == before && n.status == sound {
		c.meetRequirements(n, report)
	}
	c.ordered = append(c.ordered, n)
}

func (c *compiler) link(n *Node) (ok bool) {
	report := c.report(n.Name).At("from")
	ok = n.Step == nil || checkInputCount(n, report)
	for i, name := range n.From {
		if slices.Contains(n.From[:i], name) && c.byName[name] != nil {
			report.Errorf("%q is listed twice, which would double its rows: remove one", name)
			ok = false
		} else if input := c.reach(n, name, report); input != nil {
			n.Inputs, ok = append(n.Inputs, input), ok && input.status == sound
		} else {
			ok = false
		}
	}
	return ok
}

// reach visits a node that another reads. It returns nil after reporting one that cannot be read.
func (c *compiler) reach(reader *Node, name string, report op.Reporter) *Node {
	switch input := c.byName[name]; {
	case input == nil:
		others := slices.DeleteFunc(slices.Clone(c.declared), func(other string) bool { return other == reader.Name })
		report.Errorf("no node %q to read from: %s", name, suggest.Among(name, others))
	case input.status == visiting:
		report.Errorf("reading from %q makes a cycle: rows must flow one way, from sources to sinks", name)
	case input.Step != nil && input.Step.Kind().Sink:
		report.Errorf("%q is a sink and gives no rows: read from the node that feeds it", name)
	default:
		c.visit(input)
		return input
	}
	return nil
}

func checkInputCount(n *Node, report op.Reporter) bool {
	switch kind, count := n.Step.Kind(), len(n.From); {
	case kind.Inputs == op.NoInputs && count > 0:
		report.Errorf("a %s reads a topic, not a node: remove from", kind.Name)
	case kind.Inputs == op.OwnInputs && count > 0:
		report.Errorf("a query names the nodes that it reads: remove from")
	case kind.Inputs == op.ManyInputs && count < 2:
		report.Errorf("a %s needs two or more nodes, as in from: [a, b]", kind.Name)
	case kind.Inputs == op.TwoInputs && count != 2:
		report.Errorf("a %s needs two nodes, as in from: [left, right]", kind.Name)
	case kind.Inputs == op.OneInput && count == 0:
		report.Errorf("it reads from no node: add from")
	case kind.Inputs == op.OneInput && count > 1:
		report.Errorf("it takes one node in from: join several with a merge first")
	default:
		return true
	}
	return false
}

// plan asks a node what it is.
func (c *compiler) plan(n *Node, inputs []op.Edge, report op.Reporter) {
	n.Props, n.status, n.Layout = n.Step.Plan(inputs, report), sound, &op.Layout{Name: n.Name}
	n.callsUser = n.StepRows > 0
	n.Private = n.Private || slices.ContainsFunc(n.Inputs, isPrivate)
	n.Repartition, _ = n.Step.(*exchange.Repartition)
	if n.State != nil {
		n.State.Key = op.HeldSchema(n.State.Key)
	}
	if n.Reads != nil && c.job.Trial && !n.Reads.EventTime.AllowsLate() {
		n.Disorder = &eventtime.Disorder{}
	}
}

func (c *compiler) checkStateNames(dropped []string) {
	claimed := map[string]string{}
	for _, name := range c.declared {
		old, report := c.byName[name].RenamedFrom, c.report(name).At("renamed_from")
		switch {
		case old == "":
		case c.byName[old] != nil:
			report.Errorf("it is renamed from %q, which is still a node: two nodes cannot share state", old)
		case claimed[old] != "":
			report.Errorf("node %q is also renamed from %q: two nodes cannot share state", claimed[old], old)
		case slices.Contains(dropped, old):
			report.Errorf("it is renamed from %q, which drop_state lists: keep one of the two", old)
		}
		claimed[old] = name
	}
	for _, name := range dropped {
		if owner := OwnerOf(name); owner != name {
			c.report("").At("drop_state").Errorf("drop_state lists %q, which is only a part of a node's state: list %s, and give that node a new name", name, owner)
		} else if c.byName[name] != nil {
			c.report("").At("drop_state").Errorf("drop_state lists %q, which is still a node: to start it empty, give the node a new name", name)
		}
	}
}
