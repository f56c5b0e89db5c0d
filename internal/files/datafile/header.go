package datafile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/files/textfile"
)

const noHeaderHint = "if the file has no header, add a first line that names its columns"

func declaredAmong(cells []string, schema columnar.Schema) int {
	named := 0
	for _, field := range schema {
		if slices.ContainsFunc(cells, func(cell string) bool { return textfile.SameName(cell, field.Name) }) {
			named++
		}
	}
	return named
}

// column is one column of a file.
type column struct {
	name string
	// key is the name as JSON, with its colon.
	key []byte
	// declared is zero for a column that the schema does not have.
	declared columnar.Type
	// unnamed columns, such as a data frame's index, are written only where they are filled.
	unnamed bool
	// currency is the sign that the column's numbers have had so far.
	currency string
}

// matchHeader reports every fault of the header at once.
func matchHeader(header []string, schema columnar.Schema) ([]column, error) {
	names := make([]string, len(header))
	for i, cell := range header {
		names[i] = strings.TrimSpace(cell)
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	if len(names) > maxColumns {
		return nil, tooManyColumns(len(names))
	}
	var problems, spare []string
	columns, positions := make([]column, len(names)), map[string]int{}
	for i, name := range names {
		c := column{name: name, unnamed: name == ""}
		if field := fieldFor(name, schema); field >= 0 {
			c.name, c.declared = schema[field].Name, schema[field].Type
		} else if c.unnamed {
			c.name = fmt.Sprintf("column_%d", i+1)
		} else {
			spare = append(spare, name)
		}
		if earlier, taken := positions[c.name]; taken {
			problems = append(problems, fmt.Sprintf("columns %d and %d are both named %q: rename or remove one", earlier+1, i+1, c.name))
		}
		c.key = append(jsoncodec.AppendQuoted(nil, []byte(c.name)), ':')
		columns[i], positions[c.name] = c, i
	}
	for _, field := range schema {
		if _, present := positions[field.Name]; present {
			continue
		}
		fix := "add it to the file, or remove it from the source's columns"
		if len(spare) > 0 {
			fix = suggest.Among(field.Name, spare)
		}
		problems = append(problems, fmt.Sprintf("the header has no column %q: %s", field.Name, fix))
	}
	if len(problems) == 0 {
		return columns, nil
	}
	if len(schema) > 0 && declaredAmong(header, schema) == 0 {
		problems = append(problems, noHeaderHint)
	}
	return nil, errors.New(strings.Join(problems, "\n  "))
}

// fieldFor prefers the exact spelling, since a schema may have both "id" and "ID".
func fieldFor(name string, schema columnar.Schema) int {
	if exact := schema.Index(name); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(schema, func(f columnar.Field) bool { return textfile.SameName(name, f.Name) })
}

func tooManyColumns(count int) error {
	return fmt.Errorf("the file has %d columns, and the limit is %d: keep those that the job needs", count, maxColumns)
}
