package s3bucket

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/testrig/seaweed"
)

func setEnv(t *testing.T, variables []string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// openOn returns a bucket whose requests all go to the handler, and that barely waits between attempts.
func openOn(t *testing.T, handler http.HandlerFunc, bucket, accessKey, secretKey string) *Bucket {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	setEnv(t, seaweed.Env(server.URL, accessKey, secretKey))
	b, err := New(t.Context(), Config{Bucket: bucket, Prefix: t.Name()})
	require.NoError(t, err)
	b.firstBackoff = time.Millisecond
	return b
}

// openMock also counts requests.
func openMock(t *testing.T, handler http.HandlerFunc) (*Bucket, *atomic.Int32) {
	var requests atomic.Int32
	b := openOn(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		handler(w, r)
	}, "bucket", "key", "secret")
	b.exists.Store(true)
	return b, &requests
}

func failWith(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
}

func everyCall(ctx context.Context, b *Bucket) []error {
	_, get := b.Get(ctx, "name")
	_, list := b.List(ctx, "")
	return []error{get, list, b.Put(ctx, "name", []byte("data")), b.Delete(ctx, "name")}
}

func TestFailuresThatNeedAPersonAreNotRetried(t *testing.T) {
	for advice, handler := range map[string]http.HandlerFunc{
		"s3:ListBucket":  failWith(http.StatusForbidden, "AccessDenied"),
		"does not exist": failWith(http.StatusNotFound, "NoSuchBucket"),
		"another region": failWith(http.StatusMovedPermanently, "PermanentRedirect"),
	} {
		b, requests := openMock(t, handler)
		for _, err := range everyCall(t.Context(), b) {
			require.ErrorContains(t, err, advice)
			require.True(t, fatal.Is(err))
			require.NotErrorIs(t, err, fs.ErrNotExist)
		}
		require.EqualValues(t, 4, requests.Load())
	}
}

func TestPassingFailuresAreRetriedOnlySoOften(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"throttled": failWith(http.StatusServiceUnavailable, "SlowDown"),
		"too many":  failWith(http.StatusTooManyRequests, "Busy"),
		"silent":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		b, requests := openMock(t, handler)
		if name == "silent" {
			b.maxSilence = 20 * time.Millisecond
		}
		for _, err := range everyCall(t.Context(), b) {
			require.ErrorContains(t, err, "gave up after 6 attempts", name)
			require.False(t, fatal.Is(err))
			require.NotErrorIs(t, err, context.Canceled)
		}
		require.LessOrEqual(t, int(requests.Load()), 4*maxAttempts)
	}
}

func TestABodyThatStallsIsGivenUp(t *testing.T) {
	b, _ := openMock(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "the first half")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	b.maxSilence = 20 * time.Millisecond
	_, err := b.Get(t.Context(), "name")
	require.ErrorContains(t, err, "silent")
}

func TestAServerThatIsNotS3IsNoEmptyStore(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		http.NotFound,
		func(http.ResponseWriter, *http.Request) {},
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") },
		func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>a")
		},
	} {
		b, _ := openMock(t, handler)
		b.exists.Store(false)
		for _, err := range everyCall(t.Context(), b) {
			require.Error(t, err)
			require.NotErrorIs(t, err, fs.ErrNotExist)
		}
	}
}

func TestBadConfigIsRefusedWithoutRepeatingSecrets(t *testing.T) {
	setEnv(t, append(seaweed.Env("", "key", "secret"), "AWS_REGION=", "AWS_DEFAULT_REGION="))
	for problem, config := range map[string]Config{
		"needs a name":        {Bucket: "key:hunter2@bucket"},
		"prefix":              {Bucket: "bucket", Prefix: "a/../b"},
		"must be a URL":       {Bucket: "bucket", Endpoint: "127.0.0.1:9000"},
		"without credentials": {Bucket: "bucket", Endpoint: "http://key:hunter2@127.0.0.1:9000"},
		"AWS_REGION":          {Bucket: "bucket"},
	} {
		_, err := New(t.Context(), config)
		require.ErrorContains(t, err, problem)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
