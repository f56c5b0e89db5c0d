//go:build kafka

package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// Apache Kafka keeps a member that waits in a rebalance. The embedded broker ends its session.
func TestOwnersAnswerThroughARebalanceThatOutlastsTheirSessions(t *testing.T) {
	const keys, session = 20, 2 * time.Second
	w := newWorld(t)
	w.send(keys)
	var network faults.Network
	w.config.SessionTimeout, w.config.KafkaOptions = time.Minute, []kgo.Opt{network.Option()}
	slow := w.start()
	w.config.SessionTimeout, w.config.KafkaOptions = session, nil
	a, b := w.start(), w.start()
	w.settle(keys, slow, a, b)

	held, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	network.Once(kmsg.JoinGroup.Int16(), faults.BeforeRequest, func() { close(held); <-release })
	newcomer := w.start()
	<-held
	began := time.Now()
	kafkatest.Eventually(t, "the newcomer is listed", func() bool { return len(w.status(newcomer).Members) == 4 })
	kafkatest.Eventually(t, "the rebalance outlasts a session", func() bool {
		for _, m := range []*member{a, b, newcomer} {
			for id := range keys {
				got, err := w.try(fmt.Sprint(m.url, "/v1/state/count?key=", id), "")
				require.NoError(t, err)
				require.Equal(t, http.StatusOK, got.StatusCode, got.body)
			}
		}
		return time.Since(began) > 2*session
	})
	for _, m := range []*member{a, newcomer} {
		var routes queryapi.Routes
		require.NoError(t, json.Unmarshal([]byte(w.expect(http.StatusOK, m.url+"/v1/routes", "").body), &routes))
		var urls []string
		var owned []int32
		for _, each := range routes.Members {
			urls, owned = append(urls, each.URL), append(owned, each.Partitions...)
		}
		require.ElementsMatch(t, []string{slow.url, a.url, b.url, newcomer.url}, urls)
		require.ElementsMatch(t, []int32{0, 1, 2, 3}, owned)
		status := w.status(m)
		require.True(t, status.Rebalancing)
		require.False(t, status.Outage)
		require.Empty(t, status.Unreported)
	}
	w.expect(http.StatusOK, a.url+"/readyz", "")
}
