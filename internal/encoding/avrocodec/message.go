package avrocodec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// pick narrows a union of records, which is how one subject holds a topic of several types.
func (s *schema) pick(message string) error {
	found := slices.DeleteFunc(slices.Clone(s.root.branches), func(b *node) bool {
		return b.kind != kindRecord || !codec.IsCalled(b.name, message)
	})
	switch len(found) {
	case 0:
		return fmt.Errorf("%w, one of %s and not %s", codec.ErrOtherMessage, s.root, message)
	case 1:
		s.root, s.union = found[0], s.root
		return nil
	}
	return fmt.Errorf("several records are called %q: name one of %s", message, found)
}

// onlyPicked puts the union's index before a step that reads the picked branch.
func (s *schema) onlyPicked(read step) step {
	refusals := make([]error, len(s.union.branches))
	for i, branch := range s.union.branches {
		if branch != s.root {
			refusals[i] = fmt.Errorf("%w, %s and not %s", codec.ErrOtherMessage, branch, s.root)
		}
	}
	return func(r *cursor, c *columnar.Column) {
		switch i := r.index(len(refusals), "union"); {
		case i < 0:
		case refusals[i] != nil:
			r.fail(refusals[i])
		default:
			read(r, c)
		}
	}
}

// sameMessage leaves a record that was not asked for by name to Avro's rules, which ignore namespaces.
func sameMessage(writer, reader codec.Schema, isNamed bool) bool {
	isAlias := func(alias string) bool { return codec.IsCalled(writer.Name(), alias) }
	return !isNamed || writer.Name() == reader.Name() || slices.ContainsFunc(reader.(*schema).root.aliases, isAlias)
}

func suits(writer codec.Schema, columns columnar.Schema, _ bool) error {
	row := writer.(*schema).row()
	if len(row.fields) == 0 || slices.ContainsFunc(row.fields, func(f field) bool { return columns.Index(f.name) >= 0 }) {
		return nil
	}
	has := func(name string) bool {
		return slices.ContainsFunc(row.fields, func(f field) bool { return f.name == name })
	}
	if has("op") && has("after") {
		return fmt.Errorf("%s has none of the columns %s: %s", writer.(*schema).root, strings.Join(columns.Names(), ", "), codec.EventAdvice)
	}
	return fmt.Errorf("%s has none of the columns %s: its first field is %q. Correct their names, or give the format a `message` and `skip_other_messages: true`",
		writer.(*schema).root, strings.Join(columns.Names(), ", "), row.fields[0].name)
}
