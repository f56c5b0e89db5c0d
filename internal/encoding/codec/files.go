package codec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	filetext "github.com/varve-stream/varve/internal/base/text"
)

// maxReferences bounds the schemas that one schema brings in.
const maxReferences = 1000

var errTooManyReferences = fmt.Errorf("it refers to more than %d schemas, or to itself", maxReferences)

func (f *Format) readFile(env Environment, name string) (string, error) {
	var content []byte
	var err error
	switch {
	case f.spec.Files != nil:
		content, err = fs.ReadFile(f.spec.Files, name)
	case filepath.IsAbs(name):
		content, err = os.ReadFile(name)
	default:
		content, err = os.ReadFile(filepath.Join(env.Dir, name))
	}
	return filetext.Decode(content), err
}

func (f *Format) loadFile(env Environment) (err error) {
	f.document.Message = f.spec.Message
	if f.document.Text, err = f.readFile(env, f.spec.Schema); err != nil {
		return fmt.Errorf("reading the schema: %w", err)
	}
	if err = f.loadImports(env, f.document.Text, nil); err == nil {
		f.schema, err = f.parse(f.document)
	}
	if err != nil {
		return fmt.Errorf("schema %s: %w", f.spec.Schema, err)
	}
	return nil
}

func (f *Format) importsOf(text string) ([]string, error) {
	if f.language.Imports == nil {
		return nil, nil
	}
	return f.language.Imports(text)
}

// loadImports adds to the document's references what a text imports. Chain is the imports that led to it.
func (f *Format) loadImports(env Environment, text string, chain []string) error {
	names, err := f.importsOf(text)
	if err != nil {
		return err
	}
	for _, name := range names {
		if slices.ContainsFunc(f.document.References, func(r Reference) bool { return r.Name == name }) {
			continue
		}
		if slices.Contains(chain, name) || len(chain)+len(f.document.References) > maxReferences {
			return errTooManyReferences
		}
		imported, err := f.findImport(env, name)
		if err == nil {
			err = f.loadImports(env, imported, append(chain, name))
		}
		if err != nil {
			return fmt.Errorf("import %s: %w", name, err)
		}
		f.document.References = append(f.document.References, Reference{name, imported})
	}
	return nil
}

// findImport looks beside the schema and then in each folder of its path, since
// Protobuf's imports start from the root of a tree.
func (f *Format) findImport(env Environment, name string) (text string, err error) {
	for dir := path.Dir(filepath.ToSlash(f.spec.Schema)); ; dir = path.Dir(dir) {
		if text, err = f.readFile(env, path.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) || dir == path.Dir(dir) {
			return text, err
		}
	}
}

// SchemaFiles returns the text of the files that the format was read from. It takes nil.
func (f *Format) SchemaFiles() []string {
	if f == nil || f.spec.Schema == "" {
		return nil
	}
	texts := []string{f.document.Text}
	for _, imported := range f.document.References {
		texts = append(texts, imported.Text)
	}
	return texts
}
