package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func TestRoutesAndMetricsKeepTheirSpellings(t *testing.T) {
	w := newWorld(t)
	w.send(1)
	m := w.start()
	w.settle(1, m)
	for _, route := range []string{"/", "/healthz", "/readyz", "/v1/status", "/v1/epochs", "/v1/routes", "/v1/state/count?key=0", "/v1/state/count?limit=1&format=arrow"} {
		w.expect(http.StatusOK, m.url+route, "")
	}
	w.expect(http.StatusOK, m.url+"/v1/state/count", `{"keys":[[0]]}`)
	kafkatest.Eventually(t, "the lag is known", func() bool {
		return strings.Contains(w.expect(http.StatusOK, m.url+"/metrics", "").body, "varve_lag_records{")
	})
	metrics := w.expect(http.StatusOK, m.url+"/metrics", "").body
	for name := range strings.FieldsSeq(`records_in_total records_out_total records_bad_total records_late_total state_keys state_bytes lag_records
		ready kafka_unreachable stalled_seconds partitions aborts_total restarts_total partial_epochs_total commit_seconds load_seconds epoch_seconds`) {
		require.Contains(t, metrics, "# TYPE varve_"+name+" ")
	}
}
