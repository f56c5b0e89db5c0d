package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func get(t *testing.T, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	Handler().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return answer
}

func TestEveryFileHasATypeAndThePolicy(t *testing.T) {
	assets, err := fs.Glob(files, "assets/*")
	require.NoError(t, err)
	require.Contains(t, assets, "assets/main.js")
	for _, name := range append(assets, "") {
		answer := get(t, "/"+name)
		require.Equal(t, http.StatusOK, answer.Code, name)
		require.NotEmpty(t, answer.Header().Get("Content-Type"), name)
		require.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
	}
}

func TestOnlyFilesAreServed(t *testing.T) {
	for _, path := range []string{"/assets/", "/assets/missing.js", "/dashboard.go"} {
		require.Equal(t, http.StatusNotFound, get(t, path).Code, path)
	}
}
