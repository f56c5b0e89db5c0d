package segstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/varve-stream/varve/internal/base/frame"
)

// Streamer is a Bucket that can give and take a file in pieces.
type Streamer interface {
	// Open is Get. Its reader ends early only if the file does, and never wraps io.EOF or io.ErrUnexpectedEOF.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// PutFrom is Put. It may read any part of data more than once, and several at a time.
	PutFrom(ctx context.Context, name string, data *io.SectionReader) error
}

// Streaming returns the bucket's own streams, or else ones that hold each file whole.
func Streaming(bucket Bucket) Streamer {
	if streamer, ok := bucket.(Streamer); ok {
		return streamer
	}
	return wholeFiles{bucket}
}

type wholeFiles struct{ Bucket }

func (b wholeFiles) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	data, err := b.Get(ctx, name)
	return io.NopCloser(bytes.NewReader(data)), err
}

func (b wholeFiles) PutFrom(ctx context.Context, name string, data *io.SectionReader) error {
	all := make([]byte, data.Size())
	if _, err := io.ReadFull(data, all); err != nil {
		return err
	}
	return b.Put(ctx, name, all)
}

// EpochCommit returns an epoch's snapshot with its header, and reads no segment. One that
// was saved whole has no Segments, and can only be streamed. One that is missing has no Name.
func (s *Store) EpochCommit(ctx context.Context, partition int32, epoch int64) (c Commit, err error) {
	err = s.atPointer(ctx, partition, epoch, func(pointer pointerFile) error {
		var header []byte
		doc, found, err := s.scanFile(ctx, pointerFormat, pointer.path(), &scanner{
			enough: func(m manifest) bool {
				if pointer.head == inlineName {
					header, _ = onlyFrame(stagedHeaderFormat, m.header) // if it is damaged, the file's checksum will say so
				}
				return header != nil
			},
			visit: func(node string, pieces Pieces) error {
				if node != HeaderKey {
					return nil
				}
				return pieces(func(piece []byte) error { header = append(header, piece...); return nil })
			},
		})
		if err == nil && !found {
			err = s.missingPointer(pointer.path())
		}
		if err != nil {
			return err
		}
		c = pointer.commit(doc)
		if len(doc.refs) == 0 {
			c.Header, c.whole = header, Ref{pointer.path(), doc.size}
		}
		return nil
	})
	return c, err
}

func (s *Store) missingPointer(path string) error {
	return s.fileError("read", path, corrupt("the pointer is listed but missing"))
}

// Size is the stored size of the commit.
func (c Commit) Size() int64 { return totalSize(c.Segments) + c.whole.Size }

// Each gives every node's bytes in one pass, a block at a time and oldest first. A piece is valid
// during the call, and all are sound only if Each returns nil. Progress may be nil.
func (s *Store) Each(ctx context.Context, partition int32, c Commit, progress func(doneBytes, totalBytes int64), each func(node string, piece []byte) error) error {
	return s.Visit(ctx, partition, c, progress, func(node string, pieces Pieces) error {
		return pieces(func(piece []byte) error { return each(node, piece) })
	})
}

// Stream is Each for one node.
func (s *Store) Stream(ctx context.Context, partition int32, c Commit, node string, each func([]byte) error) error {
	return s.Visit(ctx, partition, c, nil, func(name string, pieces Pieces) error {
		if name != node {
			return nil
		}
		return pieces(each)
	})
}

// Visit is Each with one call for each node of each file. It does not decompress what visit passes over.
func (s *Store) Visit(ctx context.Context, partition int32, c Commit, progress func(doneBytes, totalBytes int64), visit func(node string, pieces Pieces) error) error {
	sc := &scanner{visit: func(node string, pieces Pieces) error {
		if node == HeaderKey {
			return nil
		}
		return visit(node, pieces)
	}}
	if done, total := int64(0), c.Size(); progress != nil {
		sc.advance = func(bytes int) { done += int64(bytes); progress(done, total) }
	}
	if c.whole.Name != "" {
		_, found, err := s.scanFile(ctx, pointerFormat, c.whole.Name, sc)
		if err == nil && !found {
			err = s.missingPointer(c.whole.Name)
		}
		return err
	}
	if c.Name == "" && len(c.Segments) == 0 {
		return nil
	}
	if err := c.check(); err != nil {
		return err
	}
	refs, head := c.takeHead()
	if err := s.forgetLost(ctx, partition, refs); err != nil {
		return err
	}
	if err := s.scanSegments(ctx, partition, refs, c.Seq, sc); err != nil || head == nil {
		return err
	}
	path := segmentPath(partition, c.Name)
	_, err := sc.scan(segmentFormat, path, bytes.NewReader(head))
	return s.fileError("read", path, err)
}

func (s *Store) scanSegments(ctx context.Context, partition int32, refs []Ref, commitSeq uint64, sc *scanner) error {
	for _, ref := range refs {
		path := segmentPath(partition, ref.Name)
		if err := s.readSegment(ctx, partition, ref, commitSeq, func(file io.Reader) error {
			doc, err := sc.scan(segmentFormat, path, file)
			if err != nil {
				return err
			}
			return ref.checkSize(doc.size)
		}); err != nil {
			return err
		}
	}
	return nil
}

// scanFile reads from the bucket, never from the cache.
func (s *Store) scanFile(ctx context.Context, format frame.Format, path string, sc *scanner) (doc document, found bool, err error) {
	found, err = s.readFile(ctx, path, func(file io.Reader) (err error) {
		doc, err = sc.scan(format, path, file)
		return err
	})
	return doc, found, err
}

// getManifest checks a whole file, and keeps none of its nodes.
func (s *Store) getManifest(ctx context.Context, format frame.Format, path string) (doc document, found bool, err error) {
	return s.scanFile(ctx, format, path, &scanner{})
}

// readFile reports found only if read succeeded.
func (s *Store) readFile(ctx context.Context, path string, read func(io.Reader) error) (found bool, err error) {
	file, err := Streaming(s.bucket).Open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		defer file.Close()
		err = read(cancellable{ctx, file})
	}
	return err == nil, s.fileError("read", path, err)
}

type cancellable struct {
	ctx  context.Context
	from io.Reader
}

func (r cancellable) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.from.Read(into)
}
