//go:build s3

package s3bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/testrig/seaweed"
)

type realServer struct {
	*seaweed.Server
	pass http.HandlerFunc
}

func TestOnSeaweedFS(t *testing.T) {
	server, err := seaweed.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer server.Close()
	s := realServer{server, server.Proxy().ServeHTTP}
	t.Run("ListsPastOnePage", s.listsPastOnePage)
	t.Run("PrefixesAreApart", s.prefixesAreApart)
	t.Run("TakesChecksums", s.takesChecksums)
	t.Run("RidesOutFaults", s.ridesOutFaults)
	t.Run("AbortsAFailedUpload", s.abortsAFailedUpload)
	t.Run("RefusesAMissingBucketAndWrongKeys", s.refusesAMissingBucketAndWrongKeys)
}

func (s realServer) open(t *testing.T, through http.HandlerFunc) *Bucket {
	return openOn(t, through, s.Bucket, s.AccessKey, s.SecretKey)
}

func randomBytes(count int) []byte {
	data := make([]byte, count)
	_, _ = rand.Read(data)
	return data
}

func (s realServer) listsPastOnePage(t *testing.T) {
	b := s.open(t, s.pass)
	var want []string
	var puts errgroup.Group
	puts.SetLimit(8)
	for i := range 2100 {
		name := fmt.Sprintf("partitions/%d/%s/%04d", i/700, []string{"epochs", "segments"}[i%700/350], i)
		want = append(want, name)
		puts.Go(func() error { return b.Put(t.Context(), name, nil) })
	}
	require.NoError(t, puts.Wait())
	names, err := b.List(t.Context(), "partitions/")
	require.NoError(t, err)
	require.Equal(t, want, names)
}

func (s realServer) prefixesAreApart(t *testing.T) {
	s.open(t, s.pass)
	var buckets []*Bucket
	for _, prefix := range []string{"job", "/job1/", "jöb a+b%2F&?"} {
		b, err := New(t.Context(), Config{Bucket: s.Bucket, Prefix: prefix})
		require.NoError(t, err)
		require.NoError(t, b.Put(t.Context(), "dir/name", []byte(prefix)))
		buckets = append(buckets, b)
	}
	for _, b := range buckets {
		names, err := b.List(t.Context(), "")
		require.NoError(t, err)
		require.Equal(t, []string{"dir/name"}, names, b.String())
	}
}

func (s realServer) takesChecksums(t *testing.T) {
	t.Setenv(checksumVariable, "when_supported")
	b := s.open(t, s.pass)
	for _, size := range []int{0, 100, partBytes + 1} {
		data := randomBytes(size)
		require.NoError(t, b.Put(t.Context(), "name", data))
		got, err := b.Get(t.Context(), "name")
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, got))
	}
}

func (s realServer) ridesOutFaults(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"Throttled": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			failWith(http.StatusServiceUnavailable, "SlowDown")(w, r)
		},
		"Hangup": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"ReplyLost": func(_ http.ResponseWriter, r *http.Request) {
			s.pass(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		},
		"ReplyCutShort": func(w http.ResponseWriter, r *http.Request) {
			reply := httptest.NewRecorder()
			s.pass(reply, r)
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Next(reply.Body.Len() / 2))
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var seen sync.Map
			b := s.open(t, func(w http.ResponseWriter, r *http.Request) {
				if _, again := seen.LoadOrStore(r.Method+r.URL.Path+r.Header.Get("Range")+r.URL.Query().Get("partNumber")+fmt.Sprint(r.URL.Query().Has("uploads")), true); again {
					s.pass(w, r)
				} else {
					fault(w, r)
				}
			})
			for name, data := range map[string][]byte{"small": randomBytes(1000), "multipart": randomBytes(2*partBytes + 1)} {
				require.NoError(t, b.Put(t.Context(), name, data))
				got, err := b.Get(t.Context(), name)
				require.NoError(t, err)
				require.True(t, bytes.Equal(data, got), name)
				got, err = readOpened(t, b, name)
				require.NoError(t, err)
				require.True(t, bytes.Equal(data, got), name)
				names, err := b.List(t.Context(), "")
				require.NoError(t, err)
				require.Equal(t, []string{name}, names)
				require.NoError(t, b.Delete(t.Context(), name))
				_, err = b.Get(t.Context(), name)
				require.ErrorIs(t, err, fs.ErrNotExist)
			}
		})
	}
}

func (s realServer) abortsAFailedUpload(t *testing.T) {
	uploads := func() int {
		open, err := s.Client().ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &s.Bucket})
		require.NoError(t, err)
		return len(open.Uploads)
	}
	before := uploads()
	for _, cancelled := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		b := s.open(t, func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("partNumber") {
				s.pass(w, r)
				return
			}
			if cancelled {
				cancel()
			}
			failWith(http.StatusInternalServerError, "InternalError")(w, r)
		})
		require.Error(t, b.Put(ctx, "large", make([]byte, partBytes+1)))
		cancel()
		require.Equal(t, before, uploads())
		_, err := b.Get(t.Context(), "large")
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func (s realServer) refusesAMissingBucketAndWrongKeys(t *testing.T) {
	for problem, b := range map[string]*Bucket{
		"does not exist":   openOn(t, s.pass, "missing", s.AccessKey, s.SecretKey),
		"credentials":      openOn(t, s.pass, s.Bucket, s.AccessKey, "mistyped"),
		"access is denied": openOn(t, s.pass, s.Bucket, "unknown", s.SecretKey),
	} {
		for _, err := range append(everyCall(t.Context(), b), everyCall(t.Context(), b)...) {
			require.ErrorContains(t, err, problem)
			require.True(t, fatal.Is(err))
		}
	}
}
