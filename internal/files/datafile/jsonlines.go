package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// codeFence is a line that comes along when text is copied from Markdown.
var codeFence = regexp.MustCompile("^```[a-zA-Z]*$")

// isDebris reports whether a trimmed line was left by a tool, and is no row.
func isDebris(line string) bool {
	return line == string(rune(ctrlZ)) || strings.HasPrefix(line, "```") && codeFence.MatchString(line)
}

// readJSONLines avoids bufio.Scanner, which passes off the half line before a read error as whole.
func (in input) readJSONLines() error {
	var value []byte
	end := byte('\n')
	if start := arrived(in.text); bytes.IndexByte(start, '\n') < 0 && bytes.Contains(start, []byte("\r{")) {
		end = '\r'
	}
	for line := 1; ; line++ {
		value = value[:0]
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) && len(value) <= MaxRowBytes+len("\r") {
			var part []byte
			part, err = in.text.ReadSlice(end)
			value = append(value, part...)
		}
		value = bytes.TrimSuffix(bytes.TrimSuffix(value, []byte("\n")), []byte("\r"))
		if len(value) > MaxRowBytes {
			return in.errorAt(line, fmt.Errorf("the line is over %d MiB: put each record on a line of its own", MaxRowBytes>>20))
		}
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return in.readError(line, err)
		}
		// Files that were joined end to end repeat their BOM.
		record := bytes.TrimSuffix(bytes.TrimPrefix(value, []byte("\ufeff")), []byte{ctrlZ})
		if text := bytes.TrimSpace(record); len(text) > 0 && (text[0] == '{' || !isDebris(string(text)) && !bytes.HasPrefix(text, []byte("//"))) {
			if err := in.emit(line, record); err != nil {
				return err
			}
		}
		if last {
			return nil
		}
	}
}
