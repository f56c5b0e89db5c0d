package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

// spelt shows each row as its line and its cells, with those that were quoted in brackets.
func spelt(t *testing.T, from io.Reader, delimiter string) (rows []string) {
	in := CSV{Text: bufio.NewReaderSize(from, 16), Delimiter: delimiter, Padded: true, MaxBytes: 1 << 20}
	for {
		row, err := in.Next()
		if errors.Is(err, io.EOF) {
			return rows
		}
		require.NoError(t, err)
		for i, quoted := range row.Quoted {
			if quoted {
				row.Cells[i] = "[" + row.Cells[i] + "]"
			}
		}
		if row.Flaw != nil {
			row.Cells = append(row.Cells, "flawed")
		}
		rows = append(rows, fmt.Sprint(row.Line, ":", strings.Join(row.Cells, "/")))
	}
}

func TestRowsAreTheSameHoweverTheyArrive(t *testing.T) {
	long := strings.Repeat("§", 40) // It starts with the same byte as ¦.
	for content, want := range map[string][]string{
		"a,,\"\"\r\n\rb":              {"1:a//[]", "2:", "3:b"},
		"\"a\r\nb\rc\",\"\"\"\"\nd\n": {"1:[a\r\nb\rc]/[\"]", "4:d"},
		"a,  b,  \"c\" \n\ufeff\"d\"": {"1:a/ b/[c]", "2:[d]"},
		"5\" x,a\n\"b\" c,d\ne\n\"f":  {"1:5\" x/a/flawed", "2:[b c]/d/flawed", "3:e", "4:[f]/flawed"},
		long + "," + long:             {"1:" + long + "/" + long},
	} {
		for _, delimiter := range []string{",", "¦"} {
			text := strings.ReplaceAll(content, ",", delimiter)
			require.Equal(t, want, spelt(t, strings.NewReader(text), delimiter))
			require.Equal(t, want, spelt(t, iotest.OneByteReader(strings.NewReader(text)), delimiter))
		}
	}
}

func TestAFailedReadGivesNoHalfRow(t *testing.T) {
	broken := errors.New("broken")
	cutAfter := func(text string) *bufio.Reader {
		return bufio.NewReader(io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)))
	}
	for _, half := range []string{"1,2", `1,"2`, `1,"2"`} {
		_, err := (&CSV{Text: cutAfter(half), Delimiter: ",", MaxBytes: 100}).Next()
		require.ErrorIs(t, err, broken, half)
	}
	_, err := NewLines(cutAfter("12"), 100).Next()
	require.ErrorIs(t, err, broken)
}
