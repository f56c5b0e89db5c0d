package tablefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	parquet "github.com/parquet-go/parquet-go/format"
)

// Parquet's structures and value encodings come from parquet-go. Its file reader and Arrow's are not
// used: each lacks one of the codecs, and either trusts a file's lengths or ignores its checksums.

const parquetMagic, encryptedMagic = "PAR1", "PARE"

var errEncrypted = errors.New("this is an encrypted Parquet file: decrypt it with a program that has its keys")

// footer is the part of Parquet's FileMetaData that reading needs, which is a small share of its memory.
type footer struct {
	Schema     []parquet.SchemaElement     `thrift:"2,required"`
	Rows       int64                       `thrift:"3,required"`
	Groups     []rowGroup                  `thrift:"4,required"`
	Encryption parquet.EncryptionAlgorithm `thrift:"8,optional"`
}

type rowGroup struct {
	Chunks []columnChunk `thrift:"1,required"`
	Rows   int64         `thrift:"3,required"`
}

type columnChunk struct {
	OtherFile string        `thrift:"1,optional"`
	Metadata  chunkMetadata `thrift:"3,optional"`
}

type chunkMetadata struct {
	Type         parquet.Type             `thrift:"1,required"`
	Codec        parquet.CompressionCodec `thrift:"4,required"`
	Entries      int64                    `thrift:"5,required"`
	DataAt       int64                    `thrift:"9,required"`
	DictionaryAt int64                    `thrift:"11,optional"`
}

func readParquet(file *os.File, t *table) error {
	stored, end, err := readFooter(file)
	if errors.Is(err, errEncrypted) {
		return err
	} else if err != nil {
		return damaged(err)
	}
	root, err := parseSchema(stored.Schema)
	if err != nil {
		return err
	}
	positions, err := t.bind(root.fields())
	if err != nil {
		return err
	}
	for _, group := range stored.Groups {
		if len(group.Chunks) != len(root.leaves) {
			return damaged(errors.New("a row group does not have the columns of its schema"))
		}
		for i, leaf := range root.leaves {
			leaf.start(file, end, group.Chunks[i])
		}
		if err := t.addGroup(root, positions, group.Rows); err != nil {
			return err
		}
	}
	if int64(t.rows) != stored.Rows {
		return damaged(fmt.Errorf("it has %d rows, but its footer says %d", t.rows, stored.Rows))
	}
	return nil
}

// readFooter also returns where the pages end.
func readFooter(file *os.File) (stored footer, end int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return stored, 0, err
	}
	tail := make([]byte, 4+len(parquetMagic))
	end = info.Size() - int64(len(tail))
	_, err = file.ReadAt(tail, max(end, 0))
	size := int64(binary.LittleEndian.Uint32(tail))
	switch magic := string(tail[4:]); {
	case magic == encryptedMagic:
		return stored, 0, errEncrypted
	case err != nil || magic != parquetMagic:
		return stored, 0, errors.New("it does not end as a Parquet file does")
	case size > min(end, maxBufferBytes):
		return stored, 0, errors.New("its footer is too long")
	}
	end -= size
	data := make([]byte, size)
	if _, err := file.ReadAt(data, end); err != nil {
		return stored, 0, err
	}
	if _, err := decodeThrift(data, &stored); err != nil {
		return stored, 0, fmt.Errorf("its footer: %w", err)
	}
	if stored.Encryption.Value != nil {
		return stored, 0, errEncrypted
	}
	return stored, end, nil
}
