// Package dashboard is the page that a member serves at its root.
package dashboard

import (
	"embed"
	"net/http"
)

//go:embed index.html
var files embed.FS

// Handler serves the page at / and its files under /assets/.
func Handler() http.Handler { return http.FileServerFS(files) }
