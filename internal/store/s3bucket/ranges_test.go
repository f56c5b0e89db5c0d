package s3bucket

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func readOpened(t *testing.T, b *Bucket, name string) ([]byte, error) {
	file, err := b.Open(t.Context(), name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func TestOpenReadsInRanges(t *testing.T) {
	object := make([]byte, 3*rangeBytes+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(object)
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object))
	}
	afterFirst := func(later http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.Header.Get("Range"), "bytes=0-") {
				serve(w, r)
			} else {
				later(w, r)
			}
		}
	}
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		failure string
	}{
		"ranges":         {serve, ""},
		"ranges ignored": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(object) }, ""},
		"replaced":       {afterFirst(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("ETag", `"new"`); serve(w, r) }), "replaced"},
		"deleted":        {afterFirst(failWith(http.StatusNotFound, "NoSuchKey")), "NoSuchKey"},
		"hung up":        {afterFirst(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "gave up"},
	} {
		t.Run(name, func(t *testing.T) {
			b, _ := openMock(t, test.handler)
			got, err := readOpened(t, b, "name")
			if test.failure == "" {
				require.NoError(t, err)
				require.True(t, bytes.Equal(object, got))
				return
			}
			require.ErrorContains(t, err, test.failure)
			require.NotErrorIs(t, err, io.EOF, "that would pass for damage")
			require.NotErrorIs(t, err, io.ErrUnexpectedEOF)
		})
	}
}
