package segstore

import (
	"context"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/frame"
)

// putPacked writes the layout that encodeDocument does, with raw blocks, from where the nodes' bytes are.
func (s *Store) putPacked(ctx context.Context, format frame.Format, m manifest, nodes map[string][]byte) (size int64, err error) {
	m.savedAtMs = s.opts.Now().UnixMilli()
	body := joined{binary.BigEndian.AppendUint32(appendManifest(nil, m), uint32(len(nodes)))}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		body = append(body, binary.BigEndian.AppendUint32(appendField(nil, name), uint32(blockCount(nodes[name]))))
		for raw := range slices.Chunk(nodes[name], maxBlockBytes) {
			body = append(body, binary.BigEndian.AppendUint32([]byte{codecRaw}, uint32(len(raw))), raw)
		}
	}
	start, end, err := format.Envelope(body.size(), io.NewSectionReader(body, 0, body.size()))
	if err != nil {
		return 0, s.fileError("encode", m.path, err)
	}
	file := slices.Concat(joined{start}, body, joined{end})
	return s.putFile(ctx, format, m.path, file, file.size())
}

// joined is some slices, read as one.
type joined [][]byte

func (j joined) size() (total int64) {
	for _, piece := range j {
		total += int64(len(piece))
	}
	return total
}

func (j joined) ReadAt(into []byte, at int64) (n int, _ error) {
	for _, piece := range j {
		skipped := min(at, int64(len(piece)))
		at -= skipped
		if n += copy(into[n:], piece[skipped:]); n == len(into) {
			return n, nil
		}
	}
	return n, io.EOF
}
