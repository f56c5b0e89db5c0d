//go:build linux || darwin

package vector

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/varve-stream/varve/internal/testrig/fence"
)

// checkRecords holds Records to what the portable Follow finds. The page ends with the record, and the bytes after it.
func checkRecords(t *testing.T, page, record, after []byte, texts []string) (passed bool) {
	ring, found := make([]LeadIn, len(texts)), make([]Token, len(texts))
	for i, text := range texts {
		l := &ring[i]
		l.Next, l.Marks, l.Size, l.Found, l.Place = &ring[(i+1)%len(ring)], 1, copy(l.Text[:], text), &found[i], (i+1)%len(ring)
	}
	start, width := &ring[len(ring)-1], len(ring)-1
	end, _, _, _ := followPortable(append(slices.Clip(record), make([]byte, Width)...), 0, start)
	records, cells := [][]byte{fence.AtEnd(page, slices.Concat(record, after))[:len(record)]}, make([]Cell, width)
	if Records(&records[0], unsafe.Sizeof(record), 1, start, 1, cells, width) == 0 {
		return false
	}
	if end != len(record)-1 || record[end] != '}' {
		t.Fatalf("%q passes before %q, and Follow stops at %d", record, after, end)
	}
	for i, got := range cells {
		want := Cell{Whole: -1, Start: int32(found[i].Start), End: int32(found[i].End)}
		if whole, err := strconv.ParseUint(string(record[want.Start:want.End]), 10, 64); err == nil && want.End-want.Start <= 16 {
			want.Whole = int64(whole)
		}
		if got != want {
			t.Fatalf("%q: cell %d is %+v, and should be %+v", record, i, got, want)
		}
	}
	return true
}

func TestRecordsPassesOnlyWhatFollowDoes(t *testing.T) {
	if !HasRecords {
		t.Skip("this processor passes none")
	}
	page, texts := fence.Pages(t, 1), append([]string{`{"a":`, `, "a name of more than 16": `}, slices.Repeat([]string{","}, 10)...)
	record := []byte(texts[0] + "12345678901234567" + texts[1] + `"` + strings.Repeat("x", Width+2) + `",0,-10.25,-0,0.5,null,true,false,9876543210987654,"",7}`)
	spaces := []byte(strings.Repeat(" ", Width))
	if !checkRecords(t, page, record, spaces, texts) {
		t.Fatal("a usual record does not pass")
	}
	for pos, original := range record {
		// What follows a record that is cut short would complete it.
		for spare := range Width + 2 {
			checkRecords(t, page, record[:pos], slices.Concat(record[pos:], spaces, spaces)[:spare], texts)
		}
		for c := range 256 {
			record[pos] = byte(c)
			checkRecords(t, page, record, spaces, texts)
			checkRecords(t, page, record[:pos+1], slices.Concat(record[pos+1:], spaces)[:Width], texts)
		}
		record[pos] = original
	}
	for size := range 3 * Width {
		for _, opening := range []string{``, `"`, `-`, `1.`} {
			text := []byte(texts[0] + opening + strings.Repeat("1234567890", 10)[:size])
			checkRecords(t, page, text, []byte(strings.Repeat("1", Width)), texts)
			if !checkRecords(t, page, append(text, '}'), spaces, texts) && opening != `"` && size > 0 && size < Width {
				t.Fatalf("%q does not pass", text)
			}
		}
	}
}
