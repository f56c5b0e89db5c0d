package barrier_test

import (
	"fmt"

	"github.com/varve-stream/varve/barrier"
)

func ExampleDecodeCut() {
	cut := barrier.Cut{Group: "orders", Epoch: 7, Complete: true, Offsets: barrier.Offsets{}}
	cut.Offsets.Set("orders", 0, 1024)

	read, isCut, err := barrier.DecodeCut(cut.Encode())
	fmt.Println(read.Epoch, read.Offsets, isCut, err)
	// Output: 7 map[orders:map[0:1024]] true <nil>
}
