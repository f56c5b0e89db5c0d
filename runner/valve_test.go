package runner_test

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/varve-stream/varve/runner"
)

// valve stalls one member's fetches of chosen partitions, and nothing else, by taking them out of its requests.
type valve struct {
	topic      string
	partitions []int32
	opened     atomic.Bool
}

func stalling(topic string, partitions ...int32) *valve {
	return &valve{topic: topic, partitions: partitions}
}

func (v *valve) open() { v.opened.Store(true) }

// fit dials through whatever the member would have, and has it fetch topics by name.
func (v *valve) fit(c *runner.Config) {
	probe, err := kgo.NewClient(c.KafkaOptions...)
	if err != nil {
		panic(err)
	}
	defer probe.Close()
	dial, versions := probe.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error)), kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	c.KafkaOptions = append(c.KafkaOptions, kgo.MaxVersions(versions), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return valveConn{conn, v}, nil
	}))
}

type valveConn struct {
	net.Conn
	*valve
}

// Write is given one whole request: its size, key, version, correlation id, client id and body.
func (c valveConn) Write(p []byte) (int, error) {
	be := binary.BigEndian
	if c.opened.Load() || int16(be.Uint16(p[4:])) != kmsg.Fetch.Int16() {
		return c.Conn.Write(p)
	}
	request, body := kmsg.FetchRequest{Version: int16(be.Uint16(p[6:]))}, 14+int(be.Uint16(p[12:]))
	if err := request.ReadFrom(p[body:]); err != nil {
		return 0, err
	}
	for i, topic := range request.Topics {
		request.Topics[i].Partitions = slices.DeleteFunc(topic.Partitions, func(asked kmsg.FetchRequestTopicPartition) bool {
			return topic.Topic == c.topic && slices.Contains(c.partitions, asked.Partition)
		})
	}
	shorter := request.AppendTo(slices.Clone(p[:body]))
	be.PutUint32(shorter, uint32(len(shorter)-4))
	_, err := c.Conn.Write(shorter)
	return len(p), err
}
