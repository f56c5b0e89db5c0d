package expr

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
)

const (
	maxRepeatDepth = 4
	maxRepeats     = 1 << maxRepeatDepth
)

var errRepeated = fmt.Errorf("the x of a < x < b or of x ?: y is computed twice, so these may nest only %d deep: derive the inner part as a column first", maxRepeatDepth)

// repeatCounter finds a part that a walk reaches too often. The parser gives the x of
// a < x < b and of x ?: y two parents, so each level of them doubles every later step.
type repeatCounter struct {
	visits map[ast.Node]int
	excess ast.Node
}

// Visit implements [ast.Visitor].
func (r *repeatCounter) Visit(n *ast.Node) {
	if r.excess != nil {
		*n = &ast.NilNode{} // A walk cannot be stopped, but it ends soon if what it has seen is cut off.
		return
	}
	r.visits[*n]++
	if r.visits[*n] > maxRepeats {
		r.excess = *n
	}
}

// checkSize holds a tree to the limits that parsing puts on text. The number of parts also bounds their depth.
func checkSize(t *Tree, visits map[*Tree]int) error {
	visits[t]++
	switch {
	case len(visits) > int(conf.DefaultMaxNodes):
		return fmt.Errorf("the expression has more than %d parts: derive some of them as columns first", conf.DefaultMaxNodes)
	case visits[t] > maxRepeats && len(t.args) > 0:
		return fmt.Errorf("a part of the expression would be computed more than %d times: derive the inner part as a column first", maxRepeats)
	}
	for _, arg := range t.args {
		if err := checkSize(arg, visits); err != nil {
			return err
		}
	}
	return nil
}
