package jsonschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

const (
	// baseURL is made up, and deep enough that ../a.json is not a.json.
	baseURL = "varve:///_/_/_/_/_/_/_/_/"
	rootURL = baseURL + "_schema"
	// maxNesting bounds a schema's text, which takes several levels for each of a column's.
	maxNesting = 8 * codec.MaxDepth
)

// objects keeps what the library forgets of each JSON object, by address and JSON pointer.
type objects map[string]object

type object struct {
	order   []string
	members map[string]any
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// at returns the text of a compiled schema, or of something below it.
func (o objects) at(s *jsonschema.Schema, below string) object {
	address, pointer, _ := strings.Cut(s.Location, "#")
	pointer, _ = url.PathUnescape(pointer) // The library escaped it.
	return o[address+"#"+pointer+below]
}

func (o objects) read(address, text string) (any, error) {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, err
	}
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	return o.readValue(tokens, address+"#", 0)
}

func (o objects) readValue(tokens *json.Decoder, location string, depth int) (any, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("it nests more than %d deep", maxNesting)
	}
	opening, err := tokens.Token()
	if _, nested := opening.(json.Delim); !nested {
		return opening, err
	}
	items, read := []any{}, object{members: map[string]any{}}
	for tokens.More() {
		name := strconv.Itoa(len(items))
		if opening == json.Delim('{') {
			key, _ := tokens.Token() // The syntax has been checked.
			name, _ = key.(string)
		}
		value, err := o.readValue(tokens, location+"/"+pointerEscapes.Replace(name), depth+1)
		if err != nil {
			return nil, err
		}
		items, read.order, read.members[name] = append(items, value), append(read.order, name), value
	}
	_, err = tokens.Token()
	if opening == json.Delim('[') {
		return items, err
	}
	o[location] = read
	return read.members, err
}

// loader serves a document and its references, and nothing else.
type loader struct {
	document codec.Document
	objects  objects
}

// Load falls back on the longest name that ends the address, since $id and folders change what precedes it.
func (l loader) Load(address string) (any, error) {
	if address == rootURL {
		return l.objects.read(address, l.document.Text)
	}
	plain, _ := url.PathUnescape(address)
	longest, text := 0, ""
	for _, r := range l.document.References {
		if plain == r.Name || plain == "varve://"+path.Join(strings.TrimPrefix(baseURL, "varve://"), r.Name) {
			return l.objects.read(address, r.Text)
		}
		if ending := path.Join("/", r.Name); len(ending) > longest && strings.HasSuffix(plain, ending) {
			longest, text = len(ending), r.Text
		}
	}
	if longest == 0 {
		return nil, errors.New("it is not among the schema's references, and is never fetched")
	}
	return l.objects.read(address, text)
}

func imports(text string) ([]string, error) {
	all, files := objects{}, map[string]bool{}
	if _, err := all.read("", text); err != nil {
		return nil, fmt.Errorf("invalid JSON Schema: %w", err)
	}
	for _, o := range all {
		ref, _ := o.members["$ref"].(string)
		if target, err := url.Parse(ref); err == nil && !target.IsAbs() && target.Path != "" && !path.IsAbs(target.Path) {
			files[target.Path] = true
		}
	}
	for _, o := range all { // A $ref may name a schema of this same text.
		id, _ := o.members["$id"].(string)
		delete(files, id)
	}
	return slices.Sorted(maps.Keys(files)), nil
}
