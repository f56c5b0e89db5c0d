package op

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyOurOwnNamesAreReserved(t *testing.T) {
	for _, name := range []string{"__deleted", "__op", "__source_ts_ms", "__table", "__count", "line__count", "__"} {
		require.False(t, IsReserved(name), name)
	}
	for _, name := range []string{"__key", "__order", "__mean__count", "____op__order"} {
		require.True(t, IsReserved(name), name)
	}
}

func TestEveryColumnThatWeAddIsReserved(t *testing.T) {
	field, internal, found := regexp.MustCompile(`\{Name: "(__\w+)"`), os.DirFS("../.."), 0
	for _, folder := range []string{"engine", "scope"} {
		require.NoError(t, fs.WalkDir(internal, folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(internal, path)
			for _, match := range field.FindAllSubmatch(text, -1) {
				found++
				isDebeziums := string(match[1]) == "__deleted" // it is read, and not added
				require.True(t, isDebeziums || IsReserved(string(match[1])), "%s in %s", match[1], path)
			}
			return err
		}))
	}
	require.NotZero(t, found)
}
