package segstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/state/spill"
)

// stagedHeaderFormat gives a staged snapshot's header a checksum of its own, so that it can be read alone.
var stagedHeaderFormat = frame.Format{Name: "snapshot header", Magic: [4]byte{'V', 'S', 'H', 'D'}, Version: 1}

// Nodes holds each node's bytes: those in Held, and then those in Spooled.
type Nodes struct {
	Held    map[string][]byte
	Spooled map[string]*spill.Spool
	// Packed says that the bytes are compressed already.
	Packed bool
	// Dir is where a large file is put together. If it is empty, that is done in memory.
	Dir string
}

// LocalError is a failure of the local disk, and says nothing about the store.
type LocalError struct{ error }

func (e LocalError) Unwrap() error { return e.error }

func local(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return LocalError{err}
}

func (n Nodes) size() (total int64) {
	for _, data := range n.Held {
		total += int64(len(data))
	}
	for _, spool := range n.Spooled {
		total += spool.Size()
	}
	return total
}

func (n Nodes) joined() (map[string][]byte, error) {
	if len(n.Spooled) == 0 {
		return n.Held, nil
	}
	all := map[string][]byte{}
	maps.Copy(all, n.Held)
	for name, spool := range n.Spooled {
		data, err := spool.Bytes()
		if err != nil {
			return nil, local(err)
		}
		if len(all[name]) > 0 {
			data = slices.Concat(all[name], data)
		}
		all[name] = data
	}
	return all, nil
}

// Stage saves a snapshot for one restore, under a number from FirstStaged up, in bounded memory if nodes has a Dir.
func (s *Store) Stage(ctx context.Context, partition int32, epoch int64, header []byte, nodes Nodes) error {
	if partition < 0 || epoch < FirstStaged {
		return fmt.Errorf("a snapshot cannot be staged as epoch %d of partition %d", epoch, partition)
	}
	framed, err := stagedHeaderFormat.Append(nil, func(dst []byte) ([]byte, error) { return append(dst, header...), nil })
	if err != nil {
		return err
	}
	held := map[string][]byte{}
	maps.Copy(held, nodes.Held)
	held[HeaderKey], nodes.Held = header, held
	path := pointerFile{partition: partition, epoch: epoch, head: inlineName}.path()
	_, err = s.putNodes(ctx, pointerFormat, manifest{path: path, header: framed}, nodes)
	return err
}

// putNodes is putDocument for nodes of any size. A frame starts with its length, so a large one is compressed into a spool first.
func (s *Store) putNodes(ctx context.Context, format frame.Format, m manifest, nodes Nodes) (size int64, err error) {
	if nodes.Packed && len(nodes.Spooled) == 0 {
		return s.putPacked(ctx, format, m, nodes.Held)
	}
	if nodes.size() <= s.opts.LargeBytes {
		all, err := nodes.joined()
		if err != nil {
			return 0, err
		}
		return s.putDocument(ctx, format, m, all)
	}
	m.savedAtMs = s.opts.Now().UnixMilli()
	body := spill.NewSpool(nodes.Dir)
	defer body.Close()
	written, read := crc32.NewIEEE(), crc32.NewIEEE()
	if err := encodeBody(ctx, io.MultiWriter(body, written), m, nodes); err != nil {
		return 0, local(err)
	}
	start, end, err := format.Envelope(body.Size(), io.TeeReader(cancellable{ctx, body.Reader()}, read))
	if err == nil && read.Sum32() != written.Sum32() {
		err = spill.Failure(nodes.Dir, errors.New("a file there did not read back as it was written"))
	}
	if err == nil {
		_, err = body.Write(end)
	}
	if err != nil {
		return 0, local(err)
	}
	return s.putFile(ctx, format, m.path, prefixed{start, body}, int64(len(start))+body.Size())
}

func (s *Store) putFile(ctx context.Context, format frame.Format, path string, file io.ReaderAt, size int64) (int64, error) {
	if err := Streaming(s.bucket).PutFrom(ctx, path, io.NewSectionReader(file, 0, size)); err != nil {
		return 0, s.fileError("write", path, err)
	}
	if format == segmentFormat {
		s.cache.add(path, size, io.NewSectionReader(file, 0, size))
	}
	return size, nil
}

// encodeBody writes the layout that encodeDocument does.
func encodeBody(ctx context.Context, to io.Writer, m manifest, nodes Nodes) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(nodes.Held)), maps.Keys(nodes.Spooled))
	slices.Sort(names)
	names = slices.Compact(names)
	out := binary.BigEndian.AppendUint32(appendManifest(nil, m), uint32(len(names)))
	put := func(raw []byte) error {
		out = appendBlock(out, raw)
		_, err := to.Write(out)
		out = out[:0]
		return errors.Join(err, ctx.Err())
	}
	raw := make([]byte, maxBlockBytes)
	for _, name := range names {
		held, spool := nodes.Held[name], nodes.Spooled[name]
		if spool == nil {
			spool = spill.NewSpool("")
		}
		blocks := int64(blockCount(held)) + (spool.Size()+maxBlockBytes-1)/maxBlockBytes
		out = binary.BigEndian.AppendUint32(appendField(out, name), uint32(blocks))
		for piece := range slices.Chunk(held, maxBlockBytes) {
			if err := put(piece); err != nil {
				return err
			}
		}
		for at := int64(0); at < spool.Size(); at += maxBlockBytes {
			piece := raw[:min(spool.Size()-at, maxBlockBytes)]
			if _, err := spool.ReadAt(piece, at); err != nil {
				return err
			}
			if err := put(piece); err != nil {
				return err
			}
		}
	}
	_, err := to.Write(out)
	return err
}

// prefixed is a spool with some bytes before it. It must not be read past its end.
type prefixed struct {
	start []byte
	rest  *spill.Spool
}

func (p prefixed) ReadAt(into []byte, at int64) (n int, err error) {
	if at < int64(len(p.start)) {
		if n = copy(into, p.start[at:]); n == len(into) {
			return n, nil
		}
	}
	more, err := p.rest.ReadAt(into[n:], at+int64(n-len(p.start)))
	return n + more, local(err)
}
