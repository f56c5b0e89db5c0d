package tablefile

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// Parquet's own structures nest 8 deep, and its longest lists are of columns and of row groups.
const maxThriftDepth, maxThriftList = 32, 1 << 20

var compact = new(thrift.CompactProtocol)

// decodeThrift reads the structure that data starts with, and returns its size.
// It walks it first, since the decoder allocates what a list claims and recurses without a bound.
func decodeThrift(data []byte, into any) (size int, err error) {
	err = safely(func() error {
		walk := compact.NewReaderFromBytes(data)
		if err := skipThrift(walk, thrift.STRUCT, 0); err != nil {
			return err
		}
		size = walk.BytesRead()
		return thrift.Unmarshal(compact, data[:size], into)
	})
	return size, err
}

func skipThrift(from thrift.Reader, kind thrift.Type, depth int) (err error) {
	if depth > maxThriftDepth {
		return errors.New("it nests too deep")
	}
	switch kind {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = from.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = from.ReadInt64()
	case thrift.DOUBLE:
		_, err = from.ReadFloat64()
	case thrift.BINARY:
		_, err = from.ReadBytes()
	case thrift.LIST:
		var list thrift.List
		if list, err = from.ReadList(); list.Size > maxThriftList {
			return fmt.Errorf("it lists %d parts, and the limit is %d", list.Size, maxThriftList)
		}
		for i := int32(0); i < list.Size && err == nil; i++ {
			err = skipThrift(from, list.Type, depth+1)
		}
	case thrift.STRUCT:
		for {
			field, err := from.ReadField()
			// A field's header holds the value of a bool.
			if err == nil && field.Type != thrift.STOP && field.Type != thrift.TRUE && field.Type != thrift.FALSE {
				err = skipThrift(from, field.Type, depth+1)
			}
			if err != nil || field.Type == thrift.STOP {
				return err
			}
		}
	default:
		err = fmt.Errorf("it has a value of the unknown kind %d", kind)
	}
	return err
}
