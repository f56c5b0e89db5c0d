//go:build s3

package seaweed

import (
	"net"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

func TestServesAnEmptyBucketUntilClosed(t *testing.T) {
	server, err := Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer server.Close()
	listing, err := server.Client().ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &server.Bucket})
	require.NoError(t, err)
	require.Empty(t, listing.Contents)

	server.Close()
	_, err = new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(server.Endpoint, "http://"))
	require.Error(t, err)
}
