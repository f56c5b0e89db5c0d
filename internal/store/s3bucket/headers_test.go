package s3bucket

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/seaweed"
)

const checksumVariable = "AWS_REQUEST_CHECKSUM_CALCULATION"

func TestAcceptEncodingIsSentButNotSigned(t *testing.T) {
	b, requests := openMock(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "identity", r.Header.Get("Accept-Encoding"))
		assert.Contains(t, r.Header.Get("Authorization"), "SignedHeaders=")
		assert.NotContains(t, r.Header.Get("Authorization"), "accept-encoding")
		fmt.Fprint(w, "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>")
	})
	for _, err := range everyCall(t.Context(), b) {
		require.NoError(t, err)
	}
	require.EqualValues(t, 4, requests.Load())
}

func TestChecksumsFollowTheSDKsSetting(t *testing.T) {
	const supported, required = aws.RequestChecksumCalculationWhenSupported, aws.RequestChecksumCalculationWhenRequired
	const other = "http://127.0.0.1:1"
	for _, test := range []struct {
		endpoint, variable, profile string
		want                        aws.RequestChecksumCalculation
	}{
		{"", "", "", supported},
		{"", "when_required", "", required},
		{other, "", "", required},
		{other, "when_supported", "", supported},
		{other, "", "request_checksum_calculation = when_supported", supported},
		{other, "when_required", "request_checksum_calculation = when_supported", required},
	} {
		file := filepath.Join(t.TempDir(), "config")
		require.NoError(t, os.WriteFile(file, []byte("[default]\n"+test.profile+"\n"), 0o600))
		setEnv(t, append(seaweed.Env(test.endpoint, "key", "secret"), checksumVariable+"="+test.variable, "AWS_CONFIG_FILE="+file))
		b, err := New(t.Context(), Config{Bucket: "bucket"}) // sends no request
		require.NoError(t, err)
		require.Equal(t, test.want, b.client.Options().RequestChecksumCalculation, test)
	}
}

// The server wants a checksum of every body, as Object Lock does, and that an upload in parts announces and lists them.
func TestWritesCarryChecksumsWhenAsked(t *testing.T) {
	var completed atomic.Bool
	locked := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch sum := r.Header.Get("X-Amz-Checksum-Crc32"); {
		case r.URL.Query().Has("uploads"):
			assert.Equal(t, "CRC32", r.Header.Get("X-Amz-Checksum-Algorithm"))
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost:
			completed.Store(strings.Count(string(body), "==</ChecksumCRC32>") == 2)
			fmt.Fprint(w, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")
		case sum == "":
			failWith(http.StatusBadRequest, "InvalidRequest")(w, r)
		default:
			w.Header().Set("X-Amz-Checksum-Crc32", sum)
		}
	}
	open := func(setting string) *Bucket {
		t.Setenv(checksumVariable, setting)
		b := openOn(t, locked, "bucket", "key", "secret")
		b.exists.Store(true)
		return b
	}
	require.ErrorContains(t, open("").Put(t.Context(), "small", []byte("data")), "InvalidRequest")
	b := open("when_supported")
	require.NoError(t, b.Put(t.Context(), "small", []byte("data")))
	require.NoError(t, b.Put(t.Context(), "large", make([]byte, partBytes+1)))
	require.True(t, completed.Load())
}
