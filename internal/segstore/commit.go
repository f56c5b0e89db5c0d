package segstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/varve-stream/varve/internal/frame"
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

	// fetched carries the head from Head to the first Read, which takes it: the file may be large.
	fetched *atomic.Pointer[document]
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
	doc, err := s.getSegment(ctx, partition, name, seq)
	if err != nil {
		return Commit{}, err
	}
	c := Commit{Name: name, Seq: seq, Header: bytes.Clone(doc.header), Segments: append(doc.refs, Ref{name, doc.size})}
	c.fetched = new(atomic.Pointer[document])
	c.fetched.Store(&doc)
	return c, nil
}

// Read returns each node's bytes from every segment of c, joined oldest first,
// and the header under HeaderKey. Progress, if not nil, is told the stored bytes fetched.
func (s *Store) Read(ctx context.Context, partition int32, c Commit, progress func(doneBytes, totalBytes int64)) (map[string][]byte, error) {
	if c.Name == "" && len(c.Segments) == 0 {
		return map[string][]byte{}, nil
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	refs, head := c.Segments, []document(nil)
	if c.fetched != nil {
		if doc := c.fetched.Swap(nil); doc != nil {
			refs, head = refs[:len(refs)-1], []document{*doc}
		}
	}
	docs, err := s.getSegments(ctx, partition, refs, c.Seq, progress)
	if err != nil {
		return nil, err
	}
	docs = append(docs, head...)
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
		doc, err := s.getSegment(ctx, partition, ref.Name, commitSeq)
		if err != nil {
			return nil, err
		}
		if err := ref.checkSize(doc.size); err != nil {
			return nil, s.fileError("read", doc.path, err)
		}
		docs[i] = doc
		if doneBytes += ref.Size; progress != nil {
			progress(doneBytes, totalBytes)
		}
	}
	return docs, nil
}

func (s *Store) getSegment(ctx context.Context, partition int32, name string, commitSeq uint64) (document, error) {
	path := segmentPath(partition, name)
	doc, found, err := s.getDocument(ctx, segmentFormat, path)
	if found || err != nil {
		return doc, err
	}
	live, _, err := s.findPointer(ctx, partition, LiveEpoch)
	if err != nil {
		return document{}, err
	}
	err = corrupt("the segment is missing")
	if live.seq > commitSeq {
		err = fmt.Errorf("%w, and %w (%s)", err, ErrSuperseded, live.head)
	}
	return document{}, s.fileError("read", path, err)
}

func (s *Store) getDocument(ctx context.Context, format frame.Format, path string) (doc document, found bool, err error) {
	data, found, err := s.get(ctx, path)
	if !found {
		return document{}, false, err
	}
	if doc, err = parseDocument(format, data); err == nil && doc.path != path {
		err = corrupt("%s was written as %q", format.Name, doc.path)
	}
	return doc, err == nil, s.fileError("read", path, err)
}

func (s *Store) putDocument(ctx context.Context, format frame.Format, m manifest, nodes map[string][]byte) (size int64, err error) {
	m.savedAtMs = s.opts.Now().UnixMilli()
	data, err := encodeDocument(format, m, nodes)
	if err != nil {
		return 0, s.fileError("encode", m.path, err)
	}
	return int64(len(data)), s.put(ctx, m.path, data)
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
