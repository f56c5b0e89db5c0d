// Package textfile cuts CSV and JSON Lines into rows and values, for data files and for imports alike.
// It changes no text. What an untidy row means is for its caller to judge.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// byteOrderMark can start any row of files that were joined end to end.
const byteOrderMark = "\ufeff"

// Arrived returns what is buffered, so that a slow pipe is not waited for.
func Arrived(text *bufio.Reader) []byte {
	buffered, _ := text.Peek(text.Buffered()) // cannot fail
	return buffered
}

// Lines reads JSON Lines. bufio.Scanner would pass off the half line before a read error as whole.
type Lines struct {
	// Line is the number of the last that was read, or that failed.
	Line int

	text     *bufio.Reader
	end      byte
	maxBytes int
	value    []byte
}

// NewLines tells by what has arrived whether lines end in a bare CR, which elsewhere is white space.
func NewLines(text *bufio.Reader, maxBytes int) *Lines {
	l := &Lines{text: text, end: '\n', maxBytes: maxBytes}
	if start := Arrived(text); bytes.IndexByte(start, '\n') < 0 && bytes.Contains(start, []byte("\r{")) {
		l.end = '\r'
	}
	return l
}

// Next returns a line that is not blank, without its end, or io.EOF. It is valid until the next call.
func (l *Lines) Next() ([]byte, error) {
	for {
		l.Line++
		l.value = l.value[:0]
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) && len(l.value) <= l.maxBytes+len("\r") {
			var part []byte
			part, err = l.text.ReadSlice(l.end)
			l.value = append(l.value, part...)
		}
		value := bytes.TrimSuffix(bytes.TrimSuffix(l.value, []byte("\n")), []byte("\r"))
		if len(value) > l.maxBytes {
			return nil, fmt.Errorf("the line is over %d MiB: put each record on a line of its own", l.maxBytes>>20)
		}
		value = bytes.TrimPrefix(value, []byte(byteOrderMark))
		if len(bytes.TrimSpace(value)) > 0 && (err == nil || errors.Is(err, io.EOF)) {
			return value, nil
		} else if err != nil {
			return nil, err
		}
	}
}
