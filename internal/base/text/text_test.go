package text

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestBytesGiveTheirTextOrAReason(t *testing.T) {
	for content, want := range map[string]any{
		"":                                 "",
		"é\ufffd":                          "é\ufffd",
		"\ufeffé\ufffd":                    "é\ufffd",
		"\xff\xfe\xe9\x00\x3d\xd8\x00\xde": "é😀",
		"\xfe\xff\x00\xe9":                 "é",
		"caf\xe9":                          ErrNotUTF8,
		"\ufeffcaf\xe9":                    ErrNotUTF8,
		"\xff\xfe\x3d\xd8a\x00":            ErrNotUTF8,
		"\xff\xfea\x00b":                   ErrNotUTF8,
		"a\x00\xe9\x00":                    ErrZeros,
		"\x00a":                            ErrZeros,
	} {
		for _, from := range []io.Reader{strings.NewReader(content), iotest.OneByteReader(strings.NewReader(content))} {
			decoded, err := io.ReadAll(NewReader(from))
			require.NoError(t, err)
			if i, err := Check("first", string(decoded)); err != nil {
				require.Equal(t, want, err, "%q", content)
				require.Equal(t, 1, i)
			} else {
				require.Equal(t, want, string(decoded), "%q", content)
			}
		}
	}
}
