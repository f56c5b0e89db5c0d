package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

const polledKeys = 8

// sighting is a count that a member gave, and the offsets that it claimed for it.
type sighting struct {
	id, n   int64
	offsets map[int32]int64
}

func TestPollingThroughARollingRestart(t *testing.T) {
	w := newWorld(t)
	pollThroughARollingRestart(w, func() { w.send(polledKeys) })
}

// pollThroughARollingRestart sends records throughout. Each call of send adds as many for every polled key.
func pollThroughARollingRestart(w *world, send func()) {
	w.config.SessionTimeout = 2 * time.Second
	var networks [3]*faults.Network
	var urls [3]atomic.Pointer[string]
	members := make([]*member, len(urls))
	start := func(i int) {
		networks[i] = &faults.Network{}
		w.config.KafkaOptions = []kgo.Opt{networks[i].Option()}
		members[i] = w.start()
		urls[i].Store(&members[i].url)
	}
	send()
	for i := range members {
		start(i)
	}
	w.settle(int64(len(w.kafka.ReadCommitted(w.in))), members...)

	ctx, stop := context.WithCancel(w.Context())
	var (
		polling  sync.WaitGroup
		mu       sync.Mutex
		seen     []sighting
		answered [len(urls)]atomic.Int64
	)
	defer polling.Wait()
	defer stop()
	every := func(period time.Duration, do func(turn int64)) {
		polling.Go(func() {
			ticker := time.NewTicker(period)
			defer ticker.Stop()
			for turn := int64(0); ctx.Err() == nil; turn++ {
				do(turn)
				<-ticker.C
			}
		})
	}
	every(30*time.Millisecond, func(int64) { send() })
	for i := range urls {
		every(5*time.Millisecond, func(turn int64) {
			got, err := w.try(fmt.Sprint(*urls[i].Load(), "/v1/state/count?key=", turn%polledKeys), "")
			if err != nil { // this member is down
				return
			}
			if got.StatusCode == http.StatusServiceUnavailable {
				assert.NotEmpty(w, got.Header.Get("Retry-After"))
				return
			}
			var answer queryapi.Answer
			var row struct{ ID, N int64 }
			if assert.Equal(w, http.StatusOK, got.StatusCode, got.body) && assert.NoError(w, json.Unmarshal([]byte(got.body), &answer)) &&
				assert.Len(w, answer.Rows, 1) && assert.NoError(w, json.Unmarshal(answer.Rows[0], &row)) {
				mu.Lock()
				defer mu.Unlock()
				seen = append(seen, sighting{row.ID, row.N, answer.Offsets[w.in]})
				answered[i].Add(1)
			}
		})
	}
	// Its only URL is that of the first member to go.
	node := w.client(members[0].url).Node("count")
	_, err := node.Get(ctx, 0)
	require.NoError(w, err)
	every(10*time.Millisecond, func(turn int64) {
		if _, err := node.Get(ctx, turn%polledKeys); ctx.Err() == nil {
			assert.NoError(w, err)
		}
	})
	for i := range members {
		if i == 1 { // it is cut off inside a transaction, goes on with what it has fetched, and can commit none of it
			networks[i].Once(kmsg.Produce.Int16(), faults.BeforeReply, networks[i].Cut)
			w.settleOwners(members[0], members[2])
			networks[i].Heal()
		}
		members[i].stop()
		start(i)
		w.settleOwners(members...)
		before := answered[i].Load()
		kafkatest.Eventually(w, "the new member answers", func() bool { return answered[i].Load() > before+2*polledKeys })
	}
	stop()
	polling.Wait()
	w.requireCommitted(seen)
}

func (w *world) settleOwners(members ...*member) {
	kafkatest.Eventually(w, "the members share the partitions", func() bool {
		owned := 0
		for _, m := range members {
			status := m.Status(w.Context())
			if owned += len(status.Partitions); !status.Ready || len(status.Partitions) == 0 {
				return false
			}
		}
		return owned == partitions
	})
}

// requireCommitted checks that each count is that of the input below its offset, and was published by a transaction that committed.
func (w *world) requireCommitted(seen []sighting) {
	published := map[[2]int64]bool{}
	for _, r := range w.kafka.ReadCommitted(w.kafka.Name("out")) {
		var row struct{ ID, N int64 }
		require.NoError(w, json.Unmarshal(r.Value, &row))
		published[[2]int64{row.ID, row.N}] = true
	}
	byKey := map[string][]*kgo.Record{}
	for _, r := range w.kafka.ReadCommitted(w.in) {
		byKey[string(r.Key)] = append(byKey[string(r.Key)], r)
	}
	for _, s := range seen {
		var below int64
		for _, r := range byKey[strconv.FormatInt(s.id, 10)] {
			if r.Offset < s.offsets[r.Partition] {
				below++
			}
		}
		require.Equal(w, below, s.n, "%+v", s)
		require.True(w, published[[2]int64{s.id, s.n}], "%+v was never committed", s)
	}
}
