package segstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/varve-stream/varve/internal/base/frame"
)

// ErrSuperseded is wrapped, beside frame.ErrCorrupt, when a segment is missing
// and LiveEpoch has moved past the commit that lists it. The likely cause is
// then a stale reader, whose commit a later owner has collected.
var ErrSuperseded = errors.New("the store holds a later commit")

// Ref is one segment of a commit.
type Ref struct {
	Name string
	Size int64
}

func (r Ref) checkSize(size int64) error {
	if size != r.Size {
		return corrupt("segment has %d bytes and its commit lists %d", size, r.Size)
	}
	return nil
}

// Commit is one state of one partition.
type Commit struct {
	// Name is the head segment's. It is short enough for Kafka's offset metadata.
	Name   string
	Seq    uint64
	Header []byte
	// Segments is oldest first. It starts with a base and ends with the head.
	Segments []Ref

	// fetched carries a small head's file from Head to the first reading, which takes it.
	fetched *atomic.Pointer[[]byte]
	// whole is the pointer file of a snapshot that has no segments. Its Name is a path.
	whole Ref
}

func (c Commit) check() error {
	seq, err := SeqOf(c.Name)
	if err != nil || seq != c.Seq || len(c.Segments) == 0 || c.Segments[len(c.Segments)-1].Name != c.Name {
		return fmt.Errorf("commit %q did not come from Write, Head or Newest", c.Name)
	}
	return nil
}

// Head returns the commit of that name. The name may come from outside.
func (s *Store) Head(ctx context.Context, partition int32, name string) (Commit, error) {
	seq, err := SeqOf(name)
	if err != nil {
		return Commit{}, fmt.Errorf("partition %d in store %s: %w", partition, s, err)
	}
	path, file := segmentPath(partition, name), smallFile{limit: s.opts.LargeBytes}
	var doc document
	found, err := s.readFile(ctx, path, func(from io.Reader) (err error) {
		doc, err = new(scanner).scan(segmentFormat, path, io.TeeReader(from, &file))
		return err
	})
	if err == nil && !found {
		err = s.missingSegment(ctx, partition, path, seq)
	}
	if err != nil {
		return Commit{}, err
	}
	c := Commit{Name: name, Seq: seq, Header: doc.header, Segments: append(doc.refs, Ref{name, doc.size})}
	if file.data != nil {
		c.fetched = new(atomic.Pointer[[]byte])
		c.fetched.Store(&file.data)
		s.cache.add(path, doc.size, bytes.NewReader(file.data))
	}
	return c, nil
}

// smallFile keeps all that is written to it, or nothing if that exceeds its limit.
type smallFile struct {
	data  []byte
	limit int64
}

func (f *smallFile) Write(data []byte) (int, error) {
	f.limit -= int64(len(data))
	if f.limit < 0 {
		f.data = nil
	} else {
		f.data = append(f.data, data...)
	}
	return len(data), nil
}

// takeHead returns the head's file if c still has it, and the segments that remain to be fetched.
func (c Commit) takeHead() (refs []Ref, head []byte) {
	if c.fetched != nil {
		if file := c.fetched.Swap(nil); file != nil {
			return c.Segments[:len(c.Segments)-1], *file
		}
	}
	return c.Segments, nil
}

// Read returns each node's bytes from every segment of c, joined oldest first,
// and the header under HeaderKey, all in memory. Progress, if not nil, is told the stored bytes fetched.
func (s *Store) Read(ctx context.Context, partition int32, c Commit, progress func(doneBytes, totalBytes int64)) (map[string][]byte, error) {
	if c.Name == "" && len(c.Segments) == 0 {
		return map[string][]byte{}, nil
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	refs, head := c.takeHead()
	docs, err := s.WithCache(nil).getSegments(ctx, partition, refs, c.Seq, progress)
	if err != nil {
		return nil, err
	}
	if head != nil {
		doc, err := parseAt(segmentFormat, segmentPath(partition, c.Name), head)
		if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
	header := bytes.Clone(docs[len(docs)-1].header)
	nodes, err := s.expand(ctx, docs)
	if err != nil {
		return nil, err
	}
	nodes[HeaderKey] = header
	return nodes, nil
}

func (s *Store) getSegments(ctx context.Context, partition int32, refs []Ref, commitSeq uint64, progress func(int64, int64)) ([]document, error) {
	docs := make([]document, len(refs))
	doneBytes, totalBytes := int64(0), totalSize(refs)
	for i, ref := range refs {
		if err := s.readSegment(ctx, partition, ref, commitSeq, func(from io.Reader) (err error) {
			const maxTrustedBytes = 1 << 30
			file := bytes.NewBuffer(make([]byte, 0, min(ref.Size, maxTrustedBytes)+bytes.MinRead))
			if _, err = file.ReadFrom(from); err != nil {
				return err
			}
			if docs[i], err = parseAt(segmentFormat, segmentPath(partition, ref.Name), file.Bytes()); err != nil {
				return err
			}
			return ref.checkSize(docs[i].size)
		}); err != nil {
			return nil, err
		}
		doneBytes += ref.Size
		if progress != nil {
			progress(doneBytes, totalBytes)
		}
	}
	return docs, nil
}

func (s *Store) missingSegment(ctx context.Context, partition int32, path string, commitSeq uint64) error {
	live, _, err := s.findPointer(ctx, partition, LiveEpoch)
	if err != nil {
		return err
	}
	err = corrupt("the segment is missing")
	if live.seq > commitSeq {
		err = fmt.Errorf("%w, and %w (%s)", err, ErrSuperseded, live.head)
	}
	return s.fileError("read", path, err)
}

func parseAt(format frame.Format, path string, data []byte) (document, error) {
	doc, err := parseDocument(format, data)
	if err == nil && doc.path != path {
		err = corrupt("%s was written as %.200q", format.Name, doc.path)
	}
	return doc, err
}

func (s *Store) putDocument(ctx context.Context, format frame.Format, m manifest, nodes map[string][]byte) (size int64, err error) {
	m.savedAtMs = s.opts.Now().UnixMilli()
	data, err := encodeDocument(format, m, nodes)
	if err != nil {
		return 0, s.fileError("encode", m.path, err)
	}
	if err = s.put(ctx, m.path, data); err == nil && format == segmentFormat {
		s.cache.add(m.path, int64(len(data)), bytes.NewReader(data))
	}
	return int64(len(data)), err
}

// expand joins each node's bytes across docs, in one allocation per node.
func (s *Store) expand(ctx context.Context, docs []document) (map[string][]byte, error) {
	sizes := map[string]int{}
	for _, doc := range docs {
		for _, node := range doc.nodes {
			for _, b := range node.blocks {
				sizes[node.name] += b.rawBytes
			}
		}
	}
	nodes := make(map[string][]byte, len(sizes)+1)
	for _, doc := range docs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, node := range doc.nodes {
			data, started := nodes[node.name]
			if !started {
				data = make([]byte, 0, sizes[node.name])
			}
			for _, b := range node.blocks {
				var err error
				if data, err = b.appendTo(data); err != nil {
					return nil, s.fileError("read", doc.path, err)
				}
			}
			nodes[node.name] = data
		}
	}
	return nodes, nil
}

func totalSize(refs []Ref) (total int64) {
	for _, ref := range refs {
		total += ref.Size
	}
	return total
}

func (c Commit) clone() Commit {
	c.Header, c.Segments, c.fetched = bytes.Clone(c.Header), slices.Clone(c.Segments), nil
	return c
}
