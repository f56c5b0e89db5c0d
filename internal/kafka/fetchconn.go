package kafka

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// worthReusing is the size from which an answer is diverted.
	worthReusing = 32 << 10
	ticketBytes  = 16
	// A request starts with its size, key, version and correlation id, and an answer with its size and that id.
	sizeBytes, idBytes        = 4, 4
	requestKeyAt, requestIDAt = 4, 8
)

// diversion reads large answers to fetches into buffers that are used again, since franz-go allocates each
// answer anew. The client is given a random ticket in the answer's place, which fetchResponse redeems.
// Connecting, TLS, SASL, timeouts and quotas all remain the client's work.
type diversion struct {
	buffers fetchBuffers
	// waiting has the buffer for each ticket. The client parses every answer that it has read whole, so none stays.
	waiting sync.Map
}

type ticket [ticketBytes]byte

// options makes a client dial as another does, through the diversion.
func (d *diversion) options(like *kgo.Client) []kgo.Opt {
	dial, _ := like.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
	maxBytes, _ := like.OptValue(kgo.BrokerMaxReadBytes).(int32)
	// That dialer does the TLS, and the client refuses to have both.
	return []kgo.Opt{kgo.DialTLSConfig(nil), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &fetchConn{Conn: conn, diversion: d, maxBytes: int64(maxBytes)}, nil
	})}
}

// fetchConn diverts the answers to fetches, and passes all else on as it is, including what the client
// will refuse. The client closes a connection after any error, so no read has to resume.
type fetchConn struct {
	net.Conn
	diversion *diversion
	maxBytes  int64
	// fetchIDs are the correlation ids of the latest fetches, as many as can be in flight.
	fetchIDs atomic.Pointer[[][idBytes]byte]

	// The client has yet to read head, and then rest bytes from the connection, before the next answer.
	head []byte
	rest int64
}

// Write is given one whole request.
func (c *fetchConn) Write(request []byte) (int, error) {
	if len(request) >= requestIDAt+idBytes && kmsg.Key(binary.BigEndian.Uint16(request[requestKeyAt:])) == kmsg.Fetch {
		ids := [][idBytes]byte{[idBytes]byte(request[requestIDAt:])}
		if earlier := c.fetchIDs.Load(); earlier != nil {
			ids = append(ids, (*earlier)[:min(len(*earlier), mostAhead)]...)
		}
		c.fetchIDs.Store(&ids)
	}
	return c.Conn.Write(request)
}

func (c *fetchConn) Read(into []byte) (n int, err error) {
	if len(c.head) == 0 && c.rest == 0 {
		if c.head, c.rest, err = c.nextAnswer(); err != nil {
			return 0, err
		}
	}
	if len(c.head) > 0 {
		n = copy(into, c.head)
		c.head = c.head[n:]
		return n, nil
	}
	n, err = c.Conn.Read(into[:min(int64(len(into)), c.rest)])
	c.rest -= int64(n)
	return n, err
}

func (c *fetchConn) nextAnswer() (head []byte, rest int64, err error) {
	head = make([]byte, sizeBytes+idBytes)
	if _, err := io.ReadFull(c.Conn, head[:sizeBytes]); err != nil {
		return nil, 0, err
	}
	size := int64(binary.BigEndian.Uint32(head))
	if size < worthReusing || size > c.maxBytes {
		return head[:sizeBytes], size, nil
	}
	if _, err := io.ReadFull(c.Conn, head[sizeBytes:]); err != nil {
		return nil, 0, err
	}
	if ids := c.fetchIDs.Load(); ids == nil || !slices.Contains(*ids, [idBytes]byte(head[sizeBytes:])) {
		return head, size - idBytes, nil
	}
	buffer := c.diversion.buffers.get(int(size - idBytes))
	if _, err := io.ReadFull(c.Conn, buffer.bytes); err != nil {
		return nil, 0, err
	}
	var t ticket
	_, _ = rand.Read(t[:]) // it never fails
	c.diversion.waiting.Store(t, buffer)
	const noTags = 0 // which the client skips if the version's header has tags
	head = append(append(head, noTags), t[:]...)
	binary.BigEndian.PutUint32(head, uint32(len(head)-sizeBytes))
	return head, 0, nil
}

// fetchRequest is answered by a fetchResponse.
type fetchRequest struct {
	*kmsg.FetchRequest
	diversion *diversion
	// byName is for a cluster that gives its topics no ids.
	byName bool
}

func (r *fetchRequest) MaxVersion() int16 {
	if r.byName {
		return 12
	}
	return r.FetchRequest.MaxVersion()
}

// Timeout makes the client allow for the broker's wait.
func (r *fetchRequest) Timeout() int32 { return r.MaxWaitMillis }

func (r *fetchRequest) ResponseKind() kmsg.Response {
	response := &fetchResponse{FetchResponse: kmsg.NewPtrFetchResponse(), diversion: r.diversion}
	response.Version = r.Version
	return response
}

// fetchResponse holds the buffer that its batches are in.
type fetchResponse struct {
	*kmsg.FetchResponse
	diversion *diversion
	buffer    *fetchBuffer
}

func (r *fetchResponse) ReadFrom(answer []byte) error {
	if len(answer) < ticketBytes {
		return r.FetchResponse.ReadFrom(answer)
	}
	diverted, ok := r.diversion.waiting.LoadAndDelete(ticket(answer[len(answer)-ticketBytes:]))
	if !ok {
		return r.FetchResponse.ReadFrom(answer)
	}
	r.buffer, _ = diverted.(*fetchBuffer)
	body := kbin.Reader{Src: r.buffer.bytes}
	if r.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	return r.FetchResponse.ReadFrom(body.Src) // which is empty if the tags were damaged
}
