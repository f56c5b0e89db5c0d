package datafile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/varve-stream/varve/internal/files/textfile"
)

// codeFence is a line that comes along when text is copied from Markdown.
var codeFence = regexp.MustCompile("^```[a-zA-Z]*$")

// isDebris reports whether a trimmed line was left by a tool, and is no row.
func isDebris(line string) bool {
	return line == ctrlZ || strings.HasPrefix(line, "```") && codeFence.MatchString(line)
}

func (in input) readJSONLines() error {
	lines := textfile.NewLines(in.text, MaxRowBytes)
	for {
		record, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return in.readError(lines.Line, err)
		}
		record = bytes.TrimSuffix(record, []byte(ctrlZ))
		if text := bytes.TrimSpace(record); len(text) == 0 || text[0] != '{' && (isDebris(string(text)) || bytes.HasPrefix(text, []byte("//"))) {
			continue
		}
		if err := in.emit(lines.Line, record); err != nil {
			return err
		}
	}
}
