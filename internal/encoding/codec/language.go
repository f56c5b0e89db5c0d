// Package codec turns Kafka keys and values into columns and back, in any format.
package codec

import (
	"sync"

	"github.com/varve-stream/varve/columnar"
)

// The limits on what any format reads.
const (
	// MaxRecordBytes bounds a key or value, also after decompression.
	MaxRecordBytes = 64 << 20
	// MaxDepth bounds how deep a column's type nests.
	MaxDepth = 32
	// MaxColumns bounds a schema's columns, nested ones included.
	MaxColumns = 50_000
)

// Decoder reads records of one row each. It belongs to one goroutine at a time.
type Decoder interface {
	// Decode adds value as a row to the first columns of into, which are those that the
	// decoder was made for and hold into.Rows rows. On an error into is unchanged.
	Decode(value []byte, into *columnar.Batch) error
}

// Encoder writes records of one row each. It belongs to one goroutine at a time.
type Encoder interface {
	// AppendRow fails for a row that the schema cannot hold.
	AppendRow(dst []byte, columns []*columnar.Column, row int) ([]byte, error)
}

// Language is a way to write schemas, such as Avro's.
type Language struct {
	// RegistryType is its name in a schema registry.
	RegistryType string
	// Imports, if not nil, lists the other files that a schema's text needs.
	Imports func(text string) ([]string, error)
	Parse   func(Document) (Schema, error)
	// SameMessage, if not nil, reports whether what was written with one schema is the message that another describes.
	// IsNamed says that the format asked for that message by name.
	SameMessage func(writer, reader Schema, isNamed bool) bool
	// Suits, if not nil, says why a writer's message cannot be the one that columns, declared without a schema, were meant for.
	Suits func(writer Schema, columns columnar.Schema, isNamed bool) error
	// Derive writes a schema, with the given dotted name, that holds every row of columns.
	Derive func(name string, columns columnar.Schema) (text string, err error)
}

// Document is a schema as a file or a registry holds it.
type Document struct {
	Text string
	// References are all that it refers to, directly or not, each after those that it needs.
	References []Reference
	// Message picks one of several top-level types by name, and otherwise Indexes picks one by
	// position, as Confluent's framing of Protobuf does. The default is the first.
	Message string
	Indexes []int
	// Column names the one column of a schema that is not a record.
	Column string
	// Declared are all the columns that a format names, of which a decoder may read only some.
	Declared columnar.Schema
	// Framed says that its records have Confluent's framing.
	Framed bool
	// Decimals is the setting of that name.
	Decimals string
}

// Reference is a schema that another names.
type Reference struct{ Name, Text string }

// Schema is a parsed Document. Goroutines share it.
type Schema interface {
	// Name is the record's full name, or empty.
	Name() string
	// Indexes is where the message stands in its file. It is nil in a language whose framing has no indexes.
	Indexes() []int
	// Columns returns the columns that hold its values.
	Columns() (columnar.Schema, error)
	// NewDecoder compiles a plan that reads what was written with this schema into columns.
	// Reader, of the same language, says what their names mean. When it is nil they name this
	// schema's fields, and one that it lacks is null.
	NewDecoder(reader Schema, columns columnar.Schema) (Decoder, error)
	// NewEncoder compiles a plan that writes columns as the fields of the same names.
	NewEncoder(columns columnar.Schema) (Encoder, error)
}

// Join adds a name to a dotted path, which may be empty.
func Join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// languages is filled by the packages that a program imports, so that it links no others.
var languages sync.Map

// Register makes a language available under the name that pipelines call it.
func Register(name string, language Language) { languages.Store(name, language) }
