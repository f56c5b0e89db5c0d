package tablefile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/varve-stream/varve/columnar"
)

// entryBytes is the most that an entry of a stored column takes in a batch, apart from its text.
const entryBytes = 16

var errLevels = damaged(errors.New("its columns disagree on the shape of a row"))

// addGroup adds the rows of a row group, at which the leaves have been started.
func (t *table) addGroup(root *node, positions []int, rows int64) error {
	var row rowReader
	addRow := func() error {
		row.bytes = 0
		return fill(t.batch.Columns, t.schema, positions, func(c *columnar.Column, at int) error { return row.add(c, root.children[at], level{}) })
	}
	for range rows {
		if err := safely(addRow); err != nil {
			return fmt.Errorf("row %d: %w", t.rows+1, err)
		}
		if err := t.endRow(); err != nil {
			return err
		}
	}
	for _, l := range root.leaves {
		if l.page.entries > 0 && !l.ended() {
			return damaged(errors.New("a column has more rows than its row group"))
		}
	}
	return nil
}

// rowReader puts one row together from the entries of its leaves.
type rowReader struct {
	// bytes bounds the row, since a few stored bytes can stand for any number of entries.
	bytes int
}

// add takes a value of n into c, or drops it if c is nil. Its first entry in each
// leaf must be repeated as due says, and defined at least so far.
func (r *rowReader) add(c *columnar.Column, n *node, due level) error {
	first, err := n.leaves[0].peek()
	switch {
	case err != nil:
		return err
	case first.repeated != due.repeated || first.defined < due.defined:
		return errLevels
	case first.defined < n.level.defined:
		if c != nil {
			c.AppendNull()
		}
		return r.skip(n, first)
	case len(n.children) == 0:
		return r.addScalar(c, n.leaves[0])
	case n.kind.ID() == arrow.STRUCT:
		return r.addStruct(c, n, level{n.level.defined, due.repeated})
	}
	return r.addList(c, n, first)
}

// skip passes the one entry that a null or an empty list has in each leaf.
func (r *rowReader) skip(n *node, want level) error {
	for _, l := range n.leaves {
		if got, err := l.peek(); err != nil {
			return err
		} else if got != want {
			return errLevels
		}
		l.page.next++
	}
	return r.count(len(n.leaves) * entryBytes)
}

func (r *rowReader) count(bytes int) error {
	r.bytes += bytes
	if r.bytes > maxBufferBytes {
		return errors.New("the row is over the limit of 1 GiB")
	}
	return nil
}

func (r *rowReader) addScalar(c *columnar.Column, l *leaf) error {
	values, at := l.page.take()
	if c == nil {
		return r.count(entryBytes)
	}
	before := len(c.Data)
	if err := appendArrow(c, values, at); err != nil {
		return err
	}
	return r.count(entryBytes + len(c.Data) - before)
}

func (r *rowReader) addStruct(c *columnar.Column, n *node, due level) (err error) {
	if c != nil && c.Type.Kind != columnar.Struct {
		return mismatch(c, n.kind)
	}
	if c != nil && n.positions == nil {
		if n.positions, err = locate(fieldNames(n.fields()), c.Type.Fields, nil); err != nil {
			return err
		}
	}
	for at, child := range n.children {
		if i := slices.Index(n.positions, at); i < 0 {
			err = r.add(nil, child, due)
		} else if err = r.add(c.Children[i], child, due); err != nil {
			err = fmt.Errorf("column %q: %w", c.Type.Fields[i].Name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rowReader) addList(c *columnar.Column, n *node, first level) error {
	if c == nil {
		return r.addElements(nil, n, first)
	} else if c.Type.Kind != columnar.List {
		return mismatch(c, n.kind)
	}
	if err := r.addElements(c.Children[0], n, first); err != nil {
		return err
	}
	return endList(c)
}

func (r *rowReader) addElements(elements *columnar.Column, n *node, first level) error {
	if first.defined == n.level.defined {
		return r.skip(n, first)
	}
	further := n.level.inList()
	for due := (level{further.defined, first.repeated}); ; due = further {
		if err := r.add(elements, n.children[0], due); err != nil || n.leaves[0].ended() {
			return err
		}
		if next, err := n.leaves[0].peek(); err != nil || next.repeated < further.repeated {
			return err
		}
	}
}
