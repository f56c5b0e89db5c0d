package statecache_test

import (
	"fmt"
	"log"
	"os"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statecache"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cache, err := statecache.Open(dir, 256<<20)
	if err != nil {
		log.Fatal(err)
	}
	_ = runner.Config{StateCache: cache} // close it after Run has returned
	fmt.Println(cache.Close())
	// Output: <nil>
}
