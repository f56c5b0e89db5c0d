// Package jsonschema adds JSON that a JSON Schema describes to a program that imports it.
//
// The schema gives the columns and checks what is written. What is read only has to fit the columns.
package jsonschema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// Type is the format's name in a pipeline.
const Type = "json_schema"

func init() {
	codec.Register(Type, codec.Language{RegistryType: "JSON", Imports: imports, Parse: parse, Derive: derive})
}

type schema struct {
	root    *jsonschema.Schema
	objects objects
	// column names the value of a schema that is not a record.
	column  string
	reading jsoncodec.Options
	// badPattern is why a pattern cannot be checked, which matters only to writing.
	badPattern error
}

func parse(document codec.Document) (codec.Schema, error) {
	s := &schema{objects: objects{}, column: cmp.Or(document.Column, "value")}
	s.reading = jsoncodec.Options{Declared: document.Declared, Decimals: document.Decimals}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(loader{document, s.objects})
	compiling := true
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		compiled, err := regexp.Compile(pattern)
		if err != nil && compiling {
			s.badPattern = err
			return regexp.Compile("")
		}
		return compiled, err
	})
	var err error
	if s.root, err = compiler.Compile(rootURL); err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", oneLine(err))
	}
	compiling = false
	return s, nil
}

func (s *schema) Name() string   { return s.root.Title }
func (s *schema) Indexes() []int { return nil }

// oneLine joins the lines of the library's reasons, and leaves out our made-up address.
func oneLine(err error) error {
	const maxBytes = 500
	text := strings.TrimPrefix(err.Error(), "jsonschema validation failed with '"+rootURL+"#'\n- ")
	text = strings.NewReplacer(rootURL, "schema", baseURL, "", " - at ", "; at ").Replace(strings.Join(strings.Fields(text), " "))
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "..."
	}
	return errors.New(text)
}
