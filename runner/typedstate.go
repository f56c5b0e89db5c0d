package runner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/encoding/rowtype"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
)

var errEnough = errors.New("the caller has enough rows")

// State yields a node's state as T, in no order, and stops after an error. Name picks one of the
// node's states, and may be empty if it has only one. With a key, as for [Snapshot.Get], it yields only that key's rows.
//
// T may have the key's columns and the value's: a struct's fields, or "value". A map's entries have their own keys in "__entry".
func State[T any](ctx context.Context, s *Snapshot, node, name string, key ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		// Pulled, so that the caller's loop does not run under the engine, which would take its panic for an error.
		next, stop := iter.Pull2(batchesOf[T](ctx, s, node, name, key))
		defer stop()
		for rows, err, more := next(); more; rows, err, more = next() {
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

func batchesOf[T any](ctx context.Context, s *Snapshot, node, name string, key []any) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		each := func(batch *columnar.Batch) error {
			if label := batch.Column(catalog.StateColumn); batch.Rows == 0 || label != nil && name != "" && string(label.Bytes(0)) != name {
				return nil
			}
			rows, err := rowtype.Append[T](nil, batch)
			if err == nil && !yield(rows, nil) {
				err = errEnough
			}
			return err
		}
		err := s.checkHasState(node, name)
		if err == nil && len(key) > 0 {
			err = s.Get(ctx, node, key, each)
		} else if err == nil {
			err = s.Read(ctx, node, each)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

func (s *Snapshot) checkHasState(node, name string) error {
	c, err := snapshot.Of(s).Plan.Catalog(node)
	if err != nil {
		return err
	}
	var names []string
	for _, table := range c.Shown {
		names = append(names, table.Name)
	}
	if slices.Contains(names, name) || name == "" && len(names) == 1 {
		return nil
	}
	return fmt.Errorf("node %q has no state named %q: %s", node, name, suggest.Among(name, names))
}
