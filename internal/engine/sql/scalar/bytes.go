package scalar

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func md5Of(s string) string {
	sum := md5.Sum(bytesOf(s))
	return hex.EncodeToString(sum[:])
}

// encoding spells bytes as text.
type encoding struct {
	encode func([]byte) string
	decode func(string) ([]byte, error)
}

func (e *encoding) parse(name string) error {
	switch strings.ToLower(name) {
	case "hex":
		*e = encoding{hex.EncodeToString, hex.DecodeString}
	case "base64":
		*e = encoding{base64Lines, base64.StdEncoding.DecodeString}
	default:
		return fmt.Errorf("the encoding %q is not supported: use hex or base64", name)
	}
	return nil
}

// base64Lines ends each full line, as PostgreSQL does.
func base64Lines(data []byte) string {
	const perLine = 57
	var lines []byte
	for line := range slices.Chunk(data, perLine) {
		if lines = base64.StdEncoding.AppendEncode(lines, line); len(line) == perLine {
			lines = append(lines, '\n')
		}
	}
	return string(lines)
}

func fromUTF8(e *rel.Expr) (*rel.Expr, error) {
	if name, _ := e.Args[1].Value.(string); !strings.EqualFold(strings.ReplaceAll(name, "-", ""), "utf8") {
		return nil, errors.New("only one encoding is supported: write convert_from(bytes, 'UTF8')")
	}
	return Call("text of utf8", e.At, e.Args[0])
}
