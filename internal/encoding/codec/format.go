package codec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// The formats that have no schema language.
const (
	JSON   = "json"
	String = "string"
	Bytes  = "bytes"
	Arrow  = "arrow"
	Long   = "long"
	Int    = "int"
	Double = "double"
)

// packages names the package that registers each language.
var packages = map[string]string{"avro": "avro", "protobuf": "protobuf", "json_schema": "jsonschema"}

var types = []string{JSON, "avro", "protobuf", "json_schema", Arrow, String, Bytes, Long, Int, Double}

// bareKinds gives each format of one bare value the column that it has unless another is declared.
var bareKinds = map[string]columnar.Kind{
	String: columnar.String, Bytes: columnar.Bytes, Long: columnar.Int64, Int: columnar.Int32, Double: columnar.Float64,
}

// Spec is a format as its author wrote it. topology.Format documents the fields.
type Spec struct {
	Type          string
	Schema        string
	Files         fs.FS
	Message       string
	Framing       string
	Subject       string
	SubjectNaming string
	Version       int
	NoRegister    bool
	Compression   string
	Decimals      string

	SkipOtherMessages bool
}

// IsZero reports whether nothing was said.
func (s Spec) IsZero() bool { return s.Files == nil && s == Spec{} }

// IsBare reports whether a record holds one column's value and nothing else.
func (s Spec) IsBare() bool { return bareKinds[s.Type] != 0 }

// Environment is what formats are resolved in.
type Environment struct {
	// Context bounds the questions that Resolve asks of Registry, which may be nil.
	Context  context.Context
	Registry Registry
	// Dir is where a schema's path starts from.
	Dir string
}

// Part is the key or the value of a topic's records.
type Part struct {
	Topic string
	IsKey bool
	// Name is the dotted name of a schema that has to be derived.
	Name string
	// Columns may be empty for a part that is read, to take its schema's.
	Columns columnar.Schema
	Written bool
	// HoldsEvents says that the values are Debezium's events, read as a table's changes.
	HoldsEvents bool
}

func (p Part) role() string {
	if p.IsKey {
		return "key"
	}
	return "value"
}

// Format is a resolved Spec. It never changes, so partitions share it.
type Format struct {
	Part
	spec     Spec
	registry Registry
	language *Language
	framed   bool
	// assumed says that nobody named the type.
	assumed bool
	// schema is nil when the columns stand in for one. id is its id, if it came from the registry.
	schema   Schema
	document Document
	id       int
}

// Resolve checks a format against a part's columns, or finds them.
func Resolve(env Environment, spec Spec, part Part) (*Format, error) {
	f := &Format{Part: part, spec: spec, registry: env.Registry, assumed: spec.Type == ""}
	if f.assumed {
		f.spec.Type = map[bool]string{false: JSON, true: String}[part.IsKey]
	}
	err := cmp.Or(
		choose("format", spec.Type, types...), choose("compression", spec.Compression, "gzip", "zstd"),
		choose("framing", spec.Framing, "confluent", "none"), choose("subject_naming", spec.SubjectNaming, "topic", "record", "topic_record"),
		choose("decimals", spec.Decimals, jsoncodec.DecimalsBase64, jsoncodec.DecimalsText))
	switch {
	case err != nil:
		return nil, err
	case spec.Decimals != "" && (f.spec.Type != JSON && f.spec.Type != "json_schema" || part.Written):
		return nil, errors.New("decimals says how a source's json or json_schema spells them: remove it here")
	case spec.SkipOtherMessages && (spec.Message == "" || part.Written || part.IsKey):
		return nil, errors.New("skip_other_messages is for a source's format, beside the message to keep, as in message: shop.Paid")
	}
	if packages[spec.Type] == "" {
		return f, f.resolvePlain(env)
	}
	return f, f.resolveSchema(env)
}

func choose(setting, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s cannot be %q: %s", setting, value, suggest.Among(value, choices))
}

func (s Spec) namesSubject() bool {
	return s.Subject != "" || s.SubjectNaming != "" || s.Version != 0 || s.NoRegister
}

func (f *Format) resolvePlain(env Environment) error {
	switch s := f.spec; {
	case s.namesSubject() || s.Framing == "confluent" || s.Message != "" || s.Schema != "" && s.Type != Arrow:
		return fmt.Errorf("format %s has no schema, and takes only compression: for a schema, use avro, protobuf or json_schema", s.Type)
	case s.Type == Arrow:
		return f.resolveArrow(env)
	case s.Type == JSON:
	case len(f.Columns) == 0 && !f.Written:
		f.Columns = columnar.Schema{{Name: f.role(), Type: columnar.Type{Kind: bareKinds[s.Type]}}}
	case len(f.Columns) > 1 && (!f.IsKey || f.isNumber()):
		return fmt.Errorf("format %s holds one column, and there are %s: keep one", s.Type, strings.Join(f.Columns.Names(), ", "))
	case f.isNumber() && len(f.Columns) == 1 && f.Columns[0].Type.Kind != 0 && !cell.TakesNumber(f.Columns[0].Type):
		return fmt.Errorf("format %s holds a number, and column %q is %s: give it a number's type, or one such as timestamp(ms)", s.Type, f.Columns[0].Name, f.Columns[0].Type)
	}
	return nil
}

func (f *Format) resolveArrow(env Environment) error {
	switch {
	case f.IsKey:
		return errors.New("a key cannot be arrow, which holds many rows")
	case f.spec.Schema != "" && len(f.Columns) > 0:
		return errors.New("an arrow schema only stands in for a source's columns: remove it")
	case f.spec.Schema != "":
		sample, err := f.readFile(env, f.spec.Schema)
		if err == nil {
			f.Columns, err = arrowipc.Columns([]byte(sample))
		}
		return err
	case len(f.Columns) == 0:
		return errors.New("format arrow needs columns, or as its schema a file with a sample stream: `init` lists them")
	}
	return nil
}

func (f *Format) resolveSchema(env Environment) (err error) {
	s := f.spec
	language, linked := languages.Load(s.Type)
	if !linked {
		return fmt.Errorf(`this program does not link format %s: import "github.com/varve-stream/varve/format/%s"`, s.Type, packages[s.Type])
	}
	f.language, f.framed = new(language.(Language)), s.Framing == "confluent" || s.Framing == "" && (s.Schema == "" || s.namesSubject())
	switch {
	case !f.framed && (s.Schema == "" || s.namesSubject()):
		return errors.New("records without framing have no registry: give a schema file, and no subject or version")
	case s.Version < -1 || s.Schema != "" && s.Version != 0:
		return errors.New("version is latest or a number from 1, and stands in for a schema file")
	case s.Schema != "":
		err = f.loadFile(env)
	case s.Version != 0 || len(f.Columns) == 0:
		err = f.loadSubject(env)
	}
	if err == nil && !f.Written {
		err = f.checkOwnMessage()
	}
	if err == nil && len(f.Columns) == 0 {
		f.Columns, err = f.schema.Columns()
	}
	if err != nil || slices.ContainsFunc(f.Columns, func(c columnar.Field) bool { return c.Type.Kind == 0 }) {
		return err // a column without a type has been reported
	}
	if f.Written {
		_, err = f.NewWriter()
	} else if f.schema != nil {
		_, err = f.schema.NewDecoder(f.schema, f.Columns)
	}
	return err
}

func (f *Format) parse(document Document) (Schema, error) {
	document.Declared, document.Framed, document.Decimals = f.Columns, f.framed, f.spec.Decimals
	document.Column = f.role()
	if len(f.Columns) == 1 {
		document.Column = f.Columns[0].Name
	}
	return f.language.Parse(document)
}

// Type is the format's name.
func (f *Format) Type() string { return f.spec.Type }

// IsPlain reports whether records are of the given type, without compression.
func (f *Format) IsPlain(name string) bool { return f.spec.Type == name && f.spec.Compression == "" }

// HasManyRows reports whether a record holds a batch, and not a row.
func (f *Format) HasManyRows() bool { return f.spec.Type == Arrow }

// Check says whether the format has the registry that it needs.
func (f *Format) Check() error {
	if f.framed && f.registry == nil {
		return fmt.Errorf("format %s needs a schema registry: give --schema-registry URL, or in Go schemaregistry.Use; for records without Confluent's framing, name a schema file", f.spec.Type)
	}
	return nil
}
