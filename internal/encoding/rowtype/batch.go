package rowtype

import (
	"reflect"

	"github.com/varve-stream/varve/columnar"
)

// Append adds every row of a batch to rows. A T that is no struct is the column "value".
func Append[T any](rows []T, batch *columnar.Batch) ([]T, error) {
	rowType, err := Of(reflect.TypeFor[T](), "value")
	if err != nil {
		return nil, err
	}
	reader, err := rowType.NewReader(batch.Schema)
	for row := 0; row < batch.Rows && err == nil; row++ {
		var value T
		err = reader.Read(batch.Columns, row, reflect.ValueOf(&value).Elem())
		rows = append(rows, value)
	}
	return rows, err
}
