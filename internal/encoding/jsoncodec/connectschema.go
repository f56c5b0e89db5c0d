package jsoncodec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/varve-stream/varve/columnar"
)

const (
	decimalName       = "org.apache.kafka.connect.data.Decimal"
	variableScaleName = "io.debezium.data.VariableScaleDecimal"
	// bareColumn is the name given to a payload that is not a struct.
	bareColumn = "value"
)

var stringType = columnar.Type{Kind: columnar.String}

// timeTypes has the named types that are dates or timestamps, as they are spelt.
// Times of day and durations have no column type, and stay integers or strings.
var timeTypes = map[string]columnar.Type{
	"org.apache.kafka.connect.data.Date":      {Kind: columnar.Date, Unit: 24 * time.Hour},
	"org.apache.kafka.connect.data.Timestamp": {Kind: columnar.Timestamp, Unit: time.Millisecond},
	"io.debezium.time.Date":                   {Kind: columnar.Date, Unit: 24 * time.Hour},
	"io.debezium.time.IsoDate":                {Kind: columnar.Date, Layout: "2006-01-02Z07:00"},
	"io.debezium.time.Timestamp":              {Kind: columnar.Timestamp, Unit: time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {Kind: columnar.Timestamp, Unit: time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {Kind: columnar.Timestamp, Unit: time.Nanosecond},
	"io.debezium.time.ZonedTimestamp":         {Kind: columnar.Timestamp},
	"io.debezium.time.IsoTimestamp":           {Kind: columnar.Timestamp},
}

var baseKinds = map[string]columnar.Kind{
	"boolean": columnar.Bool, "int8": columnar.Int32, "int16": columnar.Int32, "int32": columnar.Int32, "int64": columnar.Int64,
	"float": columnar.Float64, "double": columnar.Float64, "string": columnar.String, "bytes": columnar.Bytes,
	"array": columnar.List, "map": columnar.List, "struct": columnar.Struct,
}

// connectSchema is a schema as Connect's JsonConverter writes it.
type connectSchema struct {
	Type       string           `json:"type"`
	Name       string           `json:"name"`
	Field      string           `json:"field"`
	Fields     []*connectSchema `json:"fields"`
	Items      *connectSchema   `json:"items"`
	Keys       *connectSchema   `json:"keys"`
	Values     *connectSchema   `json:"values"`
	Parameters struct {
		Scale     json.Number `json:"scale"`
		Precision json.Number `json:"connect.decimal.precision"`
	} `json:"parameters"`

	// compile sets the rest. time has no Kind unless the name is one of timeTypes.
	byField map[string]*connectSchema
	time    columnar.Type
	scale   int
}

func parseConnectSchema(text []byte) (*connectSchema, error) {
	var s *connectSchema
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	return s, s.compile()
}

func (s *connectSchema) compile() (err error) {
	switch {
	case s == nil:
		return errors.New("a type is missing")
	case baseKinds[s.Type] == 0:
		return fmt.Errorf("there is no type %.48q", s.Type)
	case s.Type == "array":
		return s.Items.compile()
	case s.Type == "map":
		return cmp.Or(s.Keys.compile(), s.Values.compile())
	case s.Type == "struct":
		s.byField = make(map[string]*connectSchema, len(s.Fields))
		for _, f := range s.Fields {
			if err := f.compile(); err != nil {
				return err
			}
			if s.byField[f.Field] != nil {
				return fmt.Errorf("it has the field %.48q twice", f.Field)
			}
			s.byField[f.Field] = f
		}
	case s.Name == decimalName:
		if s.scale, err = strconv.Atoi(string(s.Parameters.Scale)); err != nil {
			return errors.New("a Decimal has no scale")
		}
	default:
		s.time = timeTypes[s.Name]
	}
	return nil
}

// member, item and key return the schemas of what s holds, or nil. JSON inside a string is all text.
func (s *connectSchema) member(name string) *connectSchema {
	if s != nil && s.Type == "struct" {
		return s.byField[name]
	}
	return s.item()
}

func (s *connectSchema) item() *connectSchema {
	switch {
	case s == nil || s.Type == "string":
		return s
	case s.Type == "array":
		return s.Items
	case s.Type == "map":
		return s.Values
	}
	return nil
}

func (s *connectSchema) key() *connectSchema {
	if s != nil && s.Type == "map" {
		return s.Keys
	}
	return nil
}

func (s *connectSchema) isRow() bool { return s.Type == "struct" && s.Name != variableScaleName }

// columnType returns a type that holds every value of s. Where none does, a string holds their text.
func (s *connectSchema) columnType() columnar.Type {
	switch {
	case s.Name == variableScaleName:
		return stringType
	case s.time.Kind != 0:
		return columnar.Type{Kind: s.time.Kind}
	case s.Type == "array":
		return columnar.ListOf(s.Items.columnType())
	case s.Type == "map":
		if key := s.Keys.columnType(); len(key.Fields) == 0 {
			return columnar.MapOf(key, s.Values.columnType())
		}
		return stringType
	case s.Type == "struct" && len(s.Fields) == 0:
		return stringType
	case s.Type == "struct":
		t := columnar.Type{Kind: columnar.Struct}
		for _, f := range s.Fields {
			t.Fields = append(t.Fields, columnar.Field{Name: f.Field, Type: f.columnType()})
		}
		return t
	case s.Name == decimalName:
		return s.decimalType()
	}
	return columnar.Type{Kind: baseKinds[s.Type]}
}

func (s *connectSchema) decimalType() columnar.Type {
	if s.scale < -columnar.MaxPrecision || s.scale > columnar.MaxPrecision {
		return stringType
	}
	// Without a stated precision, or with a greater one, the values that fit are read.
	precision, err := strconv.Atoi(string(s.Parameters.Precision))
	if err != nil || precision < 1 || precision > columnar.MaxPrecision {
		precision = columnar.MaxPrecision
	}
	// A negative scale stands for zeros before the point.
	precision = min(max(precision-min(s.scale, 0), s.scale), columnar.MaxPrecision)
	return columnar.Type{Kind: columnar.Decimal, Precision: precision, Scale: max(s.scale, 0)}
}
