package rowtype

import (
	"reflect"

	"github.com/varve-stream/varve/columnar"
)

// Each calls visit with every row of a batch as a T, until it returns an error. A T that is no struct is the column "value".
func Each[T any](batch *columnar.Batch, visit func(T) error) error {
	rowType, err := Of(reflect.TypeFor[T](), "value")
	if err != nil {
		return err
	}
	reader, err := rowType.NewReader(batch.Schema)
	for row := 0; row < batch.Rows && err == nil; row++ {
		var value T
		if err = reader.Read(batch.Columns, row, reflect.ValueOf(&value).Elem()); err == nil {
			err = visit(value)
		}
	}
	return err
}
