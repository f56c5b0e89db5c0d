package segstore

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"

	"github.com/klauspost/compress/s2"
)

// opener is a Bucket that can give a file in pieces.
type opener interface {
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// EpochCommit returns the commit that an epoch points at, without reading its segments.
// It has none for a snapshot that is missing or was saved whole.
func (s *Store) EpochCommit(ctx context.Context, partition int32, epoch int64) (Commit, error) {
	pointer, found, err := s.findPointer(ctx, partition, epoch)
	if !found || pointer.head == inlineName {
		return Commit{}, err
	}
	doc, _, err := s.getDocument(ctx, pointerFormat, pointer.path())
	return pointer.commit(doc), err
}

// Size is the stored size of the commit's segments.
func (c Commit) Size() int64 { return totalSize(c.Segments) }

// Stream is Read for one node, a block at a time. The blocks are sound only if it returns nil.
func (s *Store) Stream(ctx context.Context, partition int32, c Commit, node string, each func([]byte) error) error {
	for _, ref := range c.Segments {
		path := segmentPath(partition, ref.Name)
		file, err := s.open(ctx, path)
		if errors.Is(err, fs.ErrNotExist) {
			err = corrupt("the segment is missing")
		}
		if err == nil {
			err = errors.Join(segmentFormat.Stream(bufio.NewReader(file), func(body io.Reader) error { return streamNode(body, path, node, each) }), file.Close())
		}
		if err != nil {
			return s.fileError("read", path, err)
		}
	}
	return nil
}

func (s *Store) open(ctx context.Context, path string) (io.ReadCloser, error) {
	if bucket, ok := s.bucket.(opener); ok {
		return bucket.Open(ctx, path)
	}
	data, err := s.bucket.Get(ctx, path)
	return io.NopCloser(bytes.NewReader(data)), err
}

// streamCursor is cursor for a stream. A field is valid until the next.
type streamCursor struct {
	from   io.Reader
	buffer bytes.Buffer
	err    error
}

// take grows its buffer as bytes come, so a false length costs no more than the file.
func (c *streamCursor) take(n int64) []byte {
	if c.buffer.Reset(); c.err == nil {
		_, err := io.CopyN(&c.buffer, c.from, n)
		c.err = segmentFormat.CutShort(err)
	}
	return c.buffer.Bytes()
}

func (c *streamCursor) count() int64 {
	if data := c.take(4); c.err == nil {
		return int64(binary.BigEndian.Uint32(data))
	}
	return 0
}

func (c *streamCursor) field() []byte { return c.take(c.count()) }

// streamNode follows the layout that parseDocument does.
func streamNode(body io.Reader, path, node string, each func([]byte) error) error {
	c := streamCursor{from: body}
	if written := string(c.field()); c.err == nil && written != path {
		return corrupt("segment was written as %.200q", written)
	}
	_, _ = c.take(8), c.field()
	for refs := c.count(); refs > 0 && c.err == nil; refs-- {
		_, _ = c.field(), c.take(8)
	}
	var raw []byte
	for nodes := c.count(); nodes > 0 && c.err == nil; nodes-- {
		wanted := string(c.field()) == node
		for blocks := c.count(); blocks > 0 && c.err == nil; blocks-- {
			packed := !bytes.Equal(c.take(1), []byte{codecRaw})
			data := c.field()
			if !wanted || c.err != nil {
				continue
			}
			if packed {
				size, err := s2.DecodedLen(data)
				if err != nil || size > maxBlockBytes {
					return corrupt("a block is malformed")
				}
				if raw, c.err = (block{codecS2, data, size}).appendTo(raw[:0]); c.err != nil {
					break
				}
				data = raw
			}
			c.err = each(data)
		}
	}
	return c.err
}
