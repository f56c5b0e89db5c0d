package segstore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/internal/base/frame"
)

// maxFieldBytes bounds what a false length can cost before the checksum exposes it.
const maxFieldBytes = 64 << 20

// Pieces gives a node's bytes in order. Each piece is valid during the call.
type Pieces = func(each func([]byte) error) error

// scanner reads the layout that parseDocument does from a stream, a block at a time.
// It keeps its buffers from file to file.
type scanner struct {
	// visit, if set, sees each node. One whose pieces it does not ask for is not decompressed.
	visit func(node string, pieces Pieces) error
	// enough, if set, may end the reading at the manifest, which the file's checksum has then not covered.
	enough func(manifest) bool
	// advance, if set, is told of the stored bytes that have been read.
	advance func(bytes int)

	format      frame.Format
	from        io.Reader
	err         error
	stored, raw []byte
}

// visitError is a failure of whoever takes the bytes, and says nothing about the file.
type visitError struct{ error }

func (e visitError) Unwrap() error { return e.error }

var errEnough = errors.New("the manifest is enough")

// scan returns a document without nodes. What visit saw is sound only if it returns nil.
func (c *scanner) scan(format frame.Format, path string, file io.Reader) (doc document, err error) {
	counted := &countingReader{Reader: file, advance: c.advance}
	buffered := bufio.NewReader(counted)
	err = format.Stream(buffered, func(body io.Reader) error {
		c.format, c.from, c.err = format, body, nil
		doc.manifest = c.manifest(path)
		if c.err == nil && c.enough != nil && c.enough(doc.manifest) {
			return errEnough
		}
		c.nodes()
		if c.err == nil {
			c.err = c.expectEnd(body)
		}
		return c.err
	})
	if errors.Is(err, errEnough) {
		doc.size = counted.bytes - int64(buffered.Buffered()) + frame.Remaining(c.from)
		return doc, nil
	}
	if err == nil {
		err = c.expectEnd(buffered)
	}
	doc.size = counted.bytes
	return doc, err
}

func (c *scanner) expectEnd(from io.Reader) error {
	_, err := io.ReadFull(from, make([]byte, 1))
	if err == nil {
		return corrupt("%s has bytes after its end", c.format.Name)
	}
	if err == io.EOF { //nolint:errorlint // a broken connection may wrap it
		return nil
	}
	return err
}

func (c *scanner) manifest(path string) (m manifest) {
	m.path = c.text()
	if c.err == nil && m.path != path {
		c.err = corrupt("%s was written as %.200q", c.format.Name, m.path)
	}
	m.savedAtMs, m.header = int64(c.number(8)), slices.Clone(c.field(maxFieldBytes))
	for n := c.number(4); n > 0 && c.err == nil; n-- {
		ref := Ref{Name: c.text(), Size: int64(c.number(8))}
		_, named := parseSegment(0, ref.Name)
		c.require(named && ref.Size > 0)
		m.refs = append(m.refs, ref)
	}
	return m
}

func (c *scanner) nodes() {
	var last string
	for i, count := uint64(0), c.number(4); i < count && c.err == nil; i++ {
		name, blocks := c.text(), c.number(4)
		c.require(i == 0 || last < name)
		pieces := func(each func([]byte) error) error {
			for ; blocks > 0 && c.err == nil; blocks-- {
				if raw := c.block(each != nil); each != nil && c.err == nil {
					if err := each(raw); err != nil {
						c.err = visitError{err}
						return err
					}
				}
			}
			return c.err
		}
		last = name
		if c.visit != nil && c.err == nil {
			if err := c.visit(name, pieces); err != nil && (c.err == nil || errors.As(c.err, new(visitError))) {
				c.err = visitError{err}
			}
		}
		_ = pieces(nil) // skips what is left, and sets c.err
	}
}

func (c *scanner) block(expand bool) []byte {
	codec, data := byte(c.number(1)), c.field(maxBlockBytes)
	c.require(codec <= codecS2)
	if codec == codecRaw || !expand || c.err != nil {
		return data
	}
	size, err := s2.DecodedLen(data)
	c.require(err == nil && size <= maxBlockBytes)
	if c.err == nil {
		c.raw, c.err = block{codec, data, size}.appendTo(c.raw[:0])
	}
	return c.raw
}

func (c *scanner) require(ok bool) {
	if !ok && c.err == nil {
		c.err = corrupt("%s is malformed", c.format.Name)
	}
}

// take returns bytes that are valid until the next call, or zeros after a failure.
func (c *scanner) take(n int) []byte {
	c.stored = slices.Grow(c.stored[:0], n)[:n]
	if c.err == nil {
		_, err := io.ReadFull(c.from, c.stored)
		c.err = c.format.CutShort(err)
	}
	if c.err != nil {
		clear(c.stored)
	}
	return c.stored
}

func (c *scanner) number(width int) uint64 {
	var wide [8]byte
	copy(wide[8-width:], c.take(width))
	return binary.BigEndian.Uint64(wide[:])
}

func (c *scanner) field(limit uint64) []byte {
	n := c.number(4)
	c.require(n <= limit)
	if c.err != nil {
		return nil
	}
	return c.take(int(n))
}

func (c *scanner) text() string { return string(c.field(maxFieldBytes)) }

type countingReader struct {
	io.Reader
	bytes   int64
	advance func(int)
}

func (r *countingReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	r.bytes += int64(n)
	if r.advance != nil {
		r.advance(n)
	}
	return n, err
}
