package segstore

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/internal/base/frame"
)

var (
	segmentFormat = frame.Format{Name: "segment", Magic: [4]byte{'V', 'S', 'E', 'G'}, Version: 1}
	pointerFormat = frame.Format{Name: "snapshot pointer", Magic: [4]byte{'V', 'P', 'T', 'R'}, Version: 1}
)

const (
	codecRaw byte = 0
	codecS2  byte = 1

	// Blocks keep a node of any size clear of s2's 4 GiB limit, and let each be
	// compressed into, and expanded from, its final place.
	maxBlockBytes    = 1 << 20
	blockHeaderBytes = 5
	// manifestSlackBytes covers the envelope and the fixed fields.
	manifestSlackBytes = 64
)

// manifest is what segments and pointers hold besides node bytes.
type manifest struct {
	// path is the file's own name, which exposes a file copied to the wrong place.
	path      string
	savedAtMs int64
	header    []byte
	refs      []Ref
}

// document is a parsed segment or pointer. Its slices alias the file.
type document struct {
	manifest
	size  int64
	nodes []storedNode
}

type storedNode struct {
	name   string
	blocks []block
}

type block struct {
	codec    byte
	data     []byte
	rawBytes int
}

func encodeDocument(format frame.Format, m manifest, nodes map[string][]byte) ([]byte, error) {
	return format.Append(make([]byte, 0, encodedBound(m, nodes)), func(dst []byte) ([]byte, error) {
		dst = binary.BigEndian.AppendUint32(appendManifest(dst, m), uint32(len(nodes)))
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			dst = binary.BigEndian.AppendUint32(appendField(dst, name), uint32(blockCount(nodes[name])))
			for raw := range slices.Chunk(nodes[name], maxBlockBytes) {
				dst = appendBlock(dst, raw)
			}
		}
		return dst, nil
	})
}

func appendManifest(dst []byte, m manifest) []byte {
	dst = binary.BigEndian.AppendUint64(appendField(dst, m.path), uint64(m.savedAtMs))
	dst = binary.BigEndian.AppendUint32(appendField(dst, m.header), uint32(len(m.refs)))
	for _, ref := range m.refs {
		dst = binary.BigEndian.AppendUint64(appendField(dst, ref.Name), uint64(ref.Size))
	}
	return dst
}

// encodedBound is room enough to encode without growing the buffer.
func encodedBound(m manifest, nodes map[string][]byte) int {
	bound := manifestSlackBytes + len(m.path) + len(m.header)
	for _, ref := range m.refs {
		bound += 4 + len(ref.Name) + 8
	}
	perBlock := blockHeaderBytes + s2.MaxEncodedLen(maxBlockBytes) - maxBlockBytes
	for name, data := range nodes {
		bound += 4 + len(name) + 4 + len(data) + blockCount(data)*perBlock
	}
	return bound
}

func blockCount(data []byte) int { return (len(data) + maxBlockBytes - 1) / maxBlockBytes }

func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(field))), field...)
}

func appendBlock(dst, raw []byte) []byte {
	dst = slices.Grow(dst, blockHeaderBytes+s2.MaxEncodedLen(len(raw)))
	// s2 has deprecated its other encoders. Every Snappy block is also an S2 block.
	packed := s2.EncodeSnappy(dst[len(dst)+blockHeaderBytes:cap(dst)], raw)
	if len(packed) >= len(raw) {
		return appendField(append(dst, codecRaw), raw)
	}
	dst = binary.BigEndian.AppendUint32(append(dst, codecS2), uint32(len(packed)))
	return dst[:len(dst)+len(packed)]
}

// onlyFrame returns the body of a file that is exactly one frame.
func onlyFrame(format frame.Format, data []byte) ([]byte, error) {
	body, rest, err := format.Next(data)
	if err == nil && len(rest) > 0 {
		return nil, corrupt("%s has %d bytes after its end", format.Name, len(rest))
	}
	return body, err
}

func parseDocument(format frame.Format, data []byte) (document, error) {
	body, err := onlyFrame(format, data)
	if err != nil {
		return document{}, err
	}
	c := cursor{rest: body}
	doc := document{size: int64(len(data))}
	doc.path, doc.savedAtMs, doc.header = string(c.field()), int64(c.number(8)), c.field()
	for n := c.number(4); n > 0 && !c.failed; n-- {
		ref := Ref{Name: string(c.field()), Size: int64(c.number(8))}
		_, named := parseSegment(0, ref.Name)
		c.require(named && ref.Size > 0)
		doc.refs = append(doc.refs, ref)
	}
	for n := c.number(4); n > 0 && !c.failed; n-- {
		node := storedNode{name: string(c.field())}
		c.require(len(doc.nodes) == 0 || doc.nodes[len(doc.nodes)-1].name < node.name)
		for blocks := c.number(4); blocks > 0 && !c.failed; blocks-- {
			node.blocks = append(node.blocks, c.block())
		}
		doc.nodes = append(doc.nodes, node)
	}
	if c.failed || len(c.rest) > 0 {
		return document{}, corrupt("%s is malformed at byte %d of its body", format.Name, len(body)-len(c.rest))
	}
	return doc, nil
}

// cursor reads big-endian fields. After a failure it stays put and returns zeros.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

func (c *cursor) take(n uint64) []byte {
	c.require(n <= uint64(len(c.rest)))
	if c.failed {
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) number(width uint64) (n uint64) {
	for _, b := range c.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *cursor) field() []byte { return c.take(c.number(4)) }

func (c *cursor) block() block {
	b := block{codec: byte(c.number(1)), data: c.field()}
	b.rawBytes = len(b.data)
	if b.codec != codecRaw {
		var err error
		b.rawBytes, err = s2.DecodedLen(b.data)
		c.require(b.codec == codecS2 && err == nil)
	}
	c.require(b.rawBytes <= maxBlockBytes)
	return b
}

// appendTo expands the block straight into dst's spare capacity.
func (b block) appendTo(dst []byte) ([]byte, error) {
	if b.codec == codecRaw {
		return append(dst, b.data...), nil
	}
	dst = slices.Grow(dst, b.rawBytes)
	end := len(dst) + b.rawBytes
	if _, err := s2.Decode(dst[len(dst):end:end], b.data); err != nil {
		return nil, corrupt("a block does not decompress: %v", err)
	}
	return dst[:end], nil
}
