package server

import (
	"context"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"
)

// profile serves what `go tool pprof` asks for. Importing net/http/pprof would
// add its routes to the default mux of every program that uses this package.
func profile(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	if named := pprof.Lookup(name); named != nil {
		debug, _ := strconv.Atoi(r.FormValue("debug")) // 0 is the binary form
		return named.WriteTo(w, debug)
	}
	if name != "profile" {
		names := []string{"profile"}
		for _, named := range pprof.Profiles() {
			names = append(names, named.Name())
		}
		return wrongRequest(fmt.Errorf("ask for /debug/pprof/NAME, with one of %q", names))
	}
	seconds, err := strconv.Atoi(r.FormValue("seconds"))
	if err != nil || seconds <= 0 {
		seconds = 30
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		return refusal{err, http.StatusConflict}
	}
	defer pprof.StopCPUProfile()
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(min(seconds, 3600))*time.Second)
	defer cancel()
	<-ctx.Done()
	return nil
}
