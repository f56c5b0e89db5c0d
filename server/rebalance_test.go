package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
)

// jobStatus is what these tests read of /v1/status.
type jobStatus struct {
	Rebalancing, Outage bool
	Error               string
	Unreported          []int32
	Members             []struct {
		URL, Error string
		Status     *runner.Status
	}
}

func (w *world) status(m *member) (status jobStatus) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(w.expect(http.StatusOK, m.url+"/v1/status", "").body), &status))
	return status
}

func TestAnOutageIsNamedAndLeavesFiguresUnknown(t *testing.T) {
	w := newWorld(t)
	w.send(8)
	var network faults.Network
	w.config.SessionTimeout, w.config.KafkaOptions = 2*time.Second, []kgo.Opt{network.Option()}
	m := w.start()
	w.settle(8, m)
	w.awaitMetric(m, "varve_lag_records{")

	network.Cut()
	kafkatest.Eventually(t, "the outage is named", func() bool { return w.status(m).Outage })
	w.awaitMetric(m, fmt.Sprintf("varve_kafka_unreachable{group=%q} 1", w.job.Name()))
	require.NotEmpty(t, m.Status(t.Context()).Problem)
	w.expect(http.StatusServiceUnavailable, m.url+"/readyz", "")
	kafkatest.Eventually(t, "no lag is claimed", func() bool { return !w.hasMetric(m, "varve_lag_records{") })

	network.Heal()
	w.settle(8, m)
	kafkatest.Eventually(t, "the outage is over", func() bool { return w.status(m).Error == "" && m.Status(t.Context()).Problem == "" })
}

func TestAStaticMemberIsFoundAtItsNewAddress(t *testing.T) {
	const keys = 20
	w := newWorld(t)
	w.send(keys)
	staying := w.start()
	w.config.InstanceID = "moves"
	moving := w.start()
	w.settle(keys, staying, moving)
	moving.stop()
	moved := w.start()
	w.settle(keys, staying, moved)
	kafkatest.Eventually(t, "the routes have the new address alone", func() bool {
		routes := w.expect(http.StatusOK, staying.url+"/v1/routes", "").body
		return strings.Contains(routes, moved.url+`"`) && !strings.Contains(routes, moving.url+`"`)
	})
	for id := range keys {
		w.expect(http.StatusOK, fmt.Sprint(staying.url, "/v1/state/count?key=", id), "")
	}
}
