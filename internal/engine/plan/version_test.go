package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProgramIsKnownByItsBuildIDOrElseByAllItsBytes(t *testing.T) {
	digest := func(id, last string) string {
		path := filepath.Join(t.TempDir(), "program")
		require.NoError(t, os.WriteFile(path, []byte("\xff Go build ID: \""+id+"\"\n"+strings.Repeat(" ", 1<<16)+last), 0o600))
		sum, err := hashFile(path)
		require.NoError(t, err)
		return string(sum)
	}
	id := strings.Repeat("abcdefghij-_01234567/", 3) + "abcdefghij-_0123456"
	require.Equal(t, digest(id+"7", "a"), digest(id+"7", "b"))
	require.NotEqual(t, digest(id+"7", "a"), digest(id+"8", "a"))
	require.NotEqual(t, digest("redacted", "a"), digest("redacted", "b"))
}
