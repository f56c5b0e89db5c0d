package avrocodec

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/varve-stream/varve/internal/codec"
)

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

// write reports whether value, as the library gives defaults, is of type n.
func (w *defaultWriter) write(n *node, value any, depth int) bool {
	if w.work++; w.work > maxPlanWork || depth > maxSkipDepth || len(w.out) > codec.MaxRecordBytes {
		return false
	}
	if n.kind == kindUnion {
		start := len(w.out)
		for i, branch := range n.branches {
			if w.out = binary.AppendVarint(w.out[:start], int64(i)); w.write(branch, value, depth) {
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
	case int32:
		w.out = binary.AppendVarint(w.out, int64(v))
		return n.kind == kindInt
	case int64:
		w.out = binary.AppendVarint(w.out, v)
		return n.kind == kindLong
	case float32:
		w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(v))
		return n.kind == kindFloat
	case float64:
		w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(v))
		return n.kind == kindDouble
	case string:
		if i := slices.Index(n.symbols, v); i >= 0 {
			w.out = binary.AppendVarint(w.out, int64(i))
			return true
		}
		w.out = appendSized(w.out, []byte(v))
		return n.kind == kindString
	case []byte:
		if n.kind == kindFixed {
			w.out = append(w.out, v...)
			return len(v) == n.size
		}
		w.out = appendSized(w.out, v)
		return n.kind == kindBytes
	case []any:
		return n.kind == kindArray && w.items(len(v), func(i int) bool { return w.write(n.item, v[i], depth+1) })
	case map[string]any:
		return w.object(n, v, depth+1)
	}
	return value == nil && n.kind == kindNull
}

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
