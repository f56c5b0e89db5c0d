package srclient

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// follower is a registry that knows every schema from a time on, and none before.
type follower struct {
	learnsAt time.Time
	requests atomic.Int32
}

func (f *follower) RoundTrip(*http.Request) (*http.Response, error) {
	f.requests.Add(1)
	answer, body := httptest.NewRecorder(), `{"schema":"\"long\""}`
	if time.Now().Before(f.learnsAt) {
		answer.WriteHeader(http.StatusNotFound)
		body = `{"error_code":40403,"message":"Schema not found"}`
	}
	_, err := answer.WriteString(body)
	return answer.Result(), err
}

// behind runs a test on a pretended clock, with a follower that lags.
func behind(t *testing.T, lag time.Duration, test func(*testing.T, *follower, *Registry)) {
	synctest.Test(t, func(t *testing.T) {
		f := &follower{learnsAt: time.Now().Add(lag)}
		client, err := sr.NewClient(sr.HTTPClient(&http.Client{Transport: f}))
		require.NoError(t, err)
		test(t, f, New(client))
	})
}

func lookUp(ctx context.Context, r *Registry, id int) error {
	_, err := r.ByID(ctx, codec.SchemaID{Number: id}, "t-value")
	return err
}

func TestAFollowerGetsTimeToLearnEachNewSchema(t *testing.T) {
	behind(t, 0, func(t *testing.T, f *follower, r *Registry) {
		for id := range 10 {
			f.learnsAt = time.Now().Add(4 * time.Second)
			require.NoError(t, lookUp(t.Context(), r, id))
			f.learnsAt = time.Now().Add(4 * time.Second)
			_, err := r.BySubject(t.Context(), fmt.Sprint("reference", id), 1)
			require.NoError(t, err)
		}
	})
}

func TestAMissIsSharedAndBrieflyRemembered(t *testing.T) {
	behind(t, 30*time.Second, func(t *testing.T, f *follower, r *Registry) {
		start := time.Now()
		var partitions sync.WaitGroup
		for range 8 {
			partitions.Go(func() {
				for range 250 {
					assert.ErrorIs(t, lookUp(t.Context(), r, 7), errMissing)
				}
			})
		}
		partitions.Wait()
		require.Less(t, f.requests.Load(), int32(15))
		require.InDelta(t, patience+time.Second/2, time.Since(start), float64(time.Second/2))

		time.Sleep(missMemory)
		start = time.Now()
		require.ErrorIs(t, lookUp(t.Context(), r, 7), errMissing)
		require.Zero(t, time.Since(start), "one id is not waited for twice in a row")
		time.Sleep(time.Until(f.learnsAt))
		require.NoError(t, lookUp(t.Context(), r, 7))
	})
}

func TestManyUnknownIDsStallOnlyForTheirRation(t *testing.T) {
	behind(t, time.Hour, func(t *testing.T, f *follower, r *Registry) {
		start := time.Now()
		for id := range 500 {
			require.ErrorIs(t, lookUp(t.Context(), r, id), errMissing)
		}
		require.LessOrEqual(t, time.Since(start), waitBurst*(patience+time.Second))
		time.Sleep(waitEvery)
		f.learnsAt = time.Now().Add(time.Second)
		require.NoError(t, lookUp(t.Context(), r, 500), "the ration has grown back")
	})
}

func TestAWaitThatIsCutShortMakesNoRecordBad(t *testing.T) {
	behind(t, 3*time.Second, func(t *testing.T, _ *follower, r *Registry) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.True(t, codec.IsUnavailable(lookUp(ctx, r, 7)))
		synctest.Wait()
		require.NoError(t, lookUp(t.Context(), r, 7))
	})
}

func TestARedirectCarriesTheTokenOnlyToTheSameServer(t *testing.T) {
	// A server answers with the credentials that it was shown, as its schema.
	serve := func(redirects map[string]string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if to := redirects[r.URL.Path]; to != "" {
				http.Redirect(w, r, to, http.StatusTemporaryRedirect)
				return
			}
			_, err := fmt.Fprintf(w, `{"schema":"shown: %s"}`, r.Header.Get("Authorization"))
			assert.NoError(t, err)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	own := serve(map[string]string{"/schemas/ids/1": "/moved", "/schemas/ids/2": serve(nil), "/schemas/ids/3": "/schemas/ids/3"})
	client, err := sr.NewClient(sr.URLs(own), sr.HTTPClient(NewHTTPClient(nil)), sr.BearerToken("token"))
	require.NoError(t, err)
	for id, want := range map[int]string{1: "shown: Bearer token", 2: "shown: "} {
		entry, err := New(client).ByID(t.Context(), codec.SchemaID{Number: id}, "")
		require.NoError(t, err)
		require.Equal(t, want, entry.Text)
	}
	require.ErrorContains(t, lookUp(t.Context(), New(client), 3), "redirects")
}
