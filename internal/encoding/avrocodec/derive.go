package avrocodec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

const nameRule = "use letters, digits and _, and start with no digit"

var legalName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

var derivedTypes = map[columnar.Kind]string{
	columnar.Bool: `"boolean"`, columnar.Int32: `"int"`, columnar.Int64: `"long"`, columnar.Float64: `"double"`,
	columnar.String: `"string"`, columnar.Bytes: `"bytes"`,
	columnar.Uint64:    `{"type":"bytes","logicalType":"decimal","precision":20,"scale":0}`,
	columnar.Date:      `{"type":"int","logicalType":"date"}`,
	columnar.Timestamp: `{"type":"long","logicalType":"timestamp-micros"}`,
}

func derive(name string, columns columnar.Schema) (string, error) {
	isIllegal := func(part string) bool { return !legalName.MatchString(part) }
	if slices.ContainsFunc(strings.Split(name, "."), isIllegal) || slices.Contains(kindNames, shortName(name)) {
		return "", fmt.Errorf("%q is not a legal name for an Avro record, so rename it: %s", name, nameRule)
	}
	return deriver{}.record(name, columns, "")
}

// deriver is the names of the records written so far. A record is named for
// its path, so that it keeps its name when other columns come and go.
type deriver map[string]bool

func (taken deriver) record(name string, columns columnar.Schema, path string) (string, error) {
	for taken[name] {
		name += "_"
	}
	taken[name] = true
	fields := make([]string, len(columns))
	for i, f := range columns {
		if !legalName.MatchString(f.Name) {
			return "", fmt.Errorf("column %q is not a legal Avro name, so rename it: %s", codec.Join(path, f.Name), nameRule)
		}
		text, err := taken.nullable(name+"_"+f.Name, f.Type, codec.Join(path, f.Name))
		if err != nil {
			return "", err
		}
		fields[i] = fmt.Sprintf(`{"name":%q,"type":%s,"default":null}`, f.Name, text)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ",")), nil
}

func (taken deriver) nullable(name string, t columnar.Type, path string) (text string, err error) {
	switch {
	case t.Kind == columnar.Decimal:
		text = fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	case t.Kind == columnar.Struct:
		text, err = taken.record(name, t.Fields, path)
	case t.IsMap():
		pair := t.Fields[0].Type.Fields
		if pair[0].Type.Kind != columnar.String {
			return "", fmt.Errorf("column %q is %s, but Avro's maps have string keys: declare the keys as string", path, t)
		}
		text, err = taken.nullable(name, pair[1].Type, path)
		text = `{"type":"map","values":` + text + `}`
	case t.Kind == columnar.List:
		text, err = taken.nullable(name, t.Fields[0].Type, path)
		text = `{"type":"array","items":` + text + `}`
	default:
		text = derivedTypes[t.Kind]
	}
	return `["null",` + text + `]`, err
}
