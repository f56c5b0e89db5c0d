package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

var (
	jsonStart = regexp.MustCompile(`^\s*(\{|\[\s*\{)`)
	// jsonDocument matches an array of objects, or an object spread over lines.
	jsonDocument = regexp.MustCompile(`^\s*(\[\s*\{|\{[ \t\r]*\n\s*")`)
)

// readJSON reads a file whose name does not promise one record a line.
func (in input) readJSON() error {
	if jsonDocument.Match(arrived(in.text)) {
		return in.errorAt(0, errors.New("this JSON does not have one record a line: convert an array with jq -c '.[]', or indented objects with jq -c '.'"))
	}
	return in.readJSONLines()
}

// readJSONLines avoids bufio.Scanner, which passes off the half line before a read error as whole.
func (in input) readJSONLines() error {
	var value []byte
	for line := 1; ; line++ {
		value = value[:0]
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) && len(value) <= MaxRowBytes+len("\r") {
			var part []byte
			part, err = in.text.ReadSlice('\n')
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
		if len(bytes.TrimSpace(value)) > 0 {
			if err := in.emit(line, value); err != nil {
				return err
			}
		}
		if last {
			return nil
		}
	}
}
