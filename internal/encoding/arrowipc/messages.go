package arrowipc

import "bytes"

const (
	// Each message starts with the marker and its metadata's length, which is 0 at the end.
	marker      = "\xff\xff\xff\xff"
	endMarker   = marker + "\x00\x00\x00\x00"
	prefixBytes = len(endMarker)
	fileMagic   = "ARROW1"

	version4, version5 = 3, 4

	schemaMessage, dictionaryMessage, batchMessage = 1, 2, 3
)

type message struct {
	version, kind  int
	header         table
	metadata, body []byte
}

// messages splits a stream in place.
type messages struct {
	rest []byte
	// inFile says that a footer shows where the stream ends, so that it needs no end marker.
	inFile bool
}

// openStream returns a stream's schema message, and the messages after it.
func openStream(data []byte) (messages, message) {
	m := messages{rest: data}
	if bytes.HasPrefix(data, []byte(fileMagic)) {
		m = messages{rest: unwrapFile(data), inFile: true}
	}
	if len(m.rest) == 0 || m.done() {
		refuse("it is empty")
	}
	first := m.next()
	if first.kind != schemaMessage {
		refuse("it does not start with a schema: write each record as a whole stream")
	}
	return m, first
}

func unwrapFile(data []byte) []byte {
	data, whole := bytes.CutSuffix(data[len(fileMagic):], []byte(fileMagic))
	if !whole || len(data) < 4 {
		refuse("it is an Arrow file that is cut short")
	}
	end := len(data) - 4
	footer := signed(data[end:])
	if footer <= 0 || footer > end {
		refuse("it is an Arrow file with a damaged footer")
	}
	return bytes.TrimLeft(data[:end-footer], "\x00")
}

// done reports whether only the end is left.
func (m *messages) done() bool { return string(m.rest) == endMarker || m.inFile && len(m.rest) == 0 }

func (m *messages) next() message {
	if len(m.rest) == 0 {
		refuse("it has no end marker, so it may be cut short: close the writer before sending its bytes")
	}
	prefix := m.take(prefixBytes)
	switch {
	case string(prefix) == endMarker:
		refuse("%d bytes follow its end", len(m.rest))
	case string(prefix[:4]) != marker:
		refuse("a message does not start with Arrow's marker: write the IPC stream format, with Arrow 0.15 or later")
	}
	metadata := m.take(signed(prefix[4:]))
	root := tableAt(metadata, 0)
	next := message{root.number(0, 2, 0), root.number(1, 1, 0), root.table(2), metadata, m.take(root.number(3, 8, 0))}
	if next.version != version4 && next.version != version5 {
		refuse("its metadata has version %d: write version 4 or 5", next.version+1)
	}
	if next.header.data == nil {
		refuse("a message has no header")
	}
	return next
}

func (m *messages) take(size int) []byte {
	if size < 0 || size > len(m.rest) {
		refuse("it is cut short")
	}
	taken := m.rest[:size:size]
	m.rest = m.rest[size:]
	return taken
}
