package faults

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
)

// A request starts with its size, key, version and correlation id, and a reply
// with its size and the same id. A size does not count itself.
const (
	sizeBytes          = 4
	requestHeaderBytes = 12
	replyHeaderBytes   = 8
)

// conn follows Kafka's framing. One goroutine at a time writes, and one reads.
type conn struct {
	net.Conn
	network *Network
	// asked maps a correlation id to its request's key.
	asked sync.Map

	unsent []byte
	// The current reply has header left to hand over, and then body bytes on the wire.
	header []byte
	body   int
}

// Write holds bytes back until they make a whole request.
func (c *conn) Write(p []byte) (int, error) {
	c.unsent = append(c.unsent, p...)
	for len(c.unsent) >= requestHeaderBytes {
		size := sizeBytes + int(binary.BigEndian.Uint32(c.unsent))
		if len(c.unsent) < size {
			break
		}
		apiKey := int16(binary.BigEndian.Uint16(c.unsent[4:]))
		c.asked.Store(binary.BigEndian.Uint32(c.unsent[8:]), apiKey)
		c.network.fire(c, apiKey, BeforeRequest)
		if _, err := c.Conn.Write(c.unsent[:size]); err != nil {
			return 0, err
		}
		c.unsent = c.unsent[size:]
	}
	return len(p), nil
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.header) == 0 && c.body <= 0 {
		if err := c.awaitReply(); err != nil {
			return 0, err
		}
	}
	if len(c.header) > 0 {
		n := copy(p, c.header)
		c.header = c.header[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p[:min(len(p), c.body)])
	c.body -= n
	return n, err
}

// awaitReply leaves the body on the wire, so a hook that closes the connection loses it.
func (c *conn) awaitReply() error {
	header := make([]byte, replyHeaderBytes)
	if _, err := io.ReadFull(c.Conn, header); err != nil {
		return err
	}
	c.header, c.body = header, sizeBytes+int(binary.BigEndian.Uint32(header))-replyHeaderBytes
	if apiKey, ok := c.asked.LoadAndDelete(binary.BigEndian.Uint32(header[sizeBytes:])); ok {
		c.network.fire(c, apiKey.(int16), BeforeReply)
	}
	return nil
}

func (c *conn) Close() error {
	c.network.forget(c)
	return c.Conn.Close()
}
