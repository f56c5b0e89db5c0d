package avrocodec

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// defaultProperty is where hideDefaults puts a field's default.
const defaultProperty = "varve.default"

// hideDefaults turns the defaults of fields into properties. The library would expand
// them without bound, and refuse a whole schema for a wrong default that nothing uses.
func hideDefaults(text string) string {
	var tree any
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	if in.Decode(&tree) != nil || strings.TrimSpace(text[in.InputOffset():]) != "" {
		return text // The library says what is wrong.
	}
	moveDefaults(tree, false)
	hidden, _ := json.Marshal(tree) // What was decoded can be encoded.
	return string(hidden)
}

func moveDefaults(tree any, isField bool) {
	switch v := tree.(type) {
	case []any:
		for _, item := range v {
			moveDefaults(item, isField)
		}
	case map[string]any:
		delete(v, defaultProperty)
		if value, given := v["default"]; given && isField {
			v[defaultProperty] = value
			delete(v, "default")
		}
		for _, key := range [...]string{"type", "items", "values", "fields"} {
			moveDefaults(v[key], key == "fields")
		}
	}
}

// encodeDefault returns a field's default in the binary encoding.
func encodeDefault(f field, path string) ([]byte, error) {
	var w defaultWriter
	if !w.write(f.typ, f.defaultValue, 0) {
		return nil, errorAt(path, "its default is too large, or is not a valid %s", f.typ)
	}
	return w.out, nil
}

type defaultWriter struct {
	out []byte
	// work is bounded, as a record's default takes in those of its fields.
	work int
}

// write reports whether value, as the library gives properties, is of type n.
func (w *defaultWriter) write(n *node, value any, depth int) bool {
	w.work++
	if w.work > maxPlanWork || depth > maxSkipDepth || len(w.out) > codec.MaxRecordBytes {
		return false
	}
	if n.kind == kindUnion {
		start := len(w.out)
		for i, branch := range n.branches {
			w.out = binary.AppendVarint(w.out[:start], int64(i))
			if w.write(branch, value, depth) {
				return true
			}
		}
		return false
	}
	switch v := value.(type) {
	case bool:
		w.out = append(w.out, 0)
		if v {
			w.out[len(w.out)-1] = 1
		}
		return n.kind == kindBoolean
	case int64:
		if n.kind == kindLong || n.kind == kindInt && v == int64(int32(v)) {
			w.out = binary.AppendVarint(w.out, v)
			return true
		}
		return w.float(n, float64(v))
	case float64:
		return w.float(n, v)
	case json.Number:
		number, err := v.Float64()
		return err == nil && w.float(n, number)
	case string:
		return w.text(n, v)
	case []any:
		return n.kind == kindArray && w.items(len(v), func(i int) bool { return w.write(n.item, v[i], depth+1) })
	case map[string]any:
		return w.object(n, v, depth+1)
	}
	return value == nil && n.kind == kindNull
}

func (w *defaultWriter) float(n *node, value float64) bool {
	if n.kind == kindFloat {
		w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(float32(value)))
		return true
	}
	w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(value))
	return n.kind == kindDouble
}

func (w *defaultWriter) text(n *node, text string) bool {
	w.work += (len(text) + len(n.symbols)) / 64
	switch n.kind {
	case kindString:
		w.out = appendSized(w.out, []byte(text))
		return true
	case kindEnum:
		i := slices.Index(n.symbols, text)
		w.out = binary.AppendVarint(w.out, int64(i))
		return i >= 0
	case kindFloat, kindDouble:
		number, known := unspellable[text]
		return known && w.float(n, number)
	case kindBytes:
		w.out = binary.AppendVarint(w.out, int64(utf8.RuneCountInString(text)))
	}
	for _, char := range text { // Each character stands for one byte.
		if char > math.MaxUint8 {
			return false
		}
		w.out = append(w.out, byte(char))
	}
	return n.kind == kindBytes || n.kind == kindFixed && utf8.RuneCountInString(text) == n.size
}

// unspellable are the floats that JSON has no numbers for.
var unspellable = map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

func (w *defaultWriter) object(n *node, members map[string]any, depth int) bool {
	if n.kind == kindMap {
		keys := slices.Sorted(maps.Keys(members))
		return w.items(len(keys), func(i int) bool {
			w.out = appendSized(w.out, []byte(keys[i]))
			return w.write(n.item, members[keys[i]], depth)
		})
	}
	for _, f := range n.fields {
		value, given := members[f.name]
		if !given {
			value = f.defaultValue
		}
		if !given && !f.hasDefault || !w.write(f.typ, value, depth) {
			return false
		}
	}
	return n.kind == kindRecord
}

func (w *defaultWriter) items(count int, write func(i int) bool) bool {
	if count > 0 {
		w.out = binary.AppendVarint(w.out, int64(count))
	}
	for i := range count {
		if !write(i) {
			return false
		}
	}
	w.out = append(w.out, 0)
	return true
}

func appendSized(dst, value []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}
