//go:build linux || darwin

package vector

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/varve-stream/varve/internal/testrig/fence"
)

func TestEveryARM64HasVectors(t *testing.T) {
	if runtime.GOARCH != "arm64" {
		t.Skip("only arm64 always has them")
	}
	if !available {
		t.Fatal("the other tests would compare the portable code with itself")
	}
}

func checkVerbatim(t *testing.T, text []byte) {
	want := 0
	for want < len(text) {
		r, size := utf8.DecodeRune(text[want:])
		if r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError && size == 1 {
			break
		}
		want += size
	}
	if got, portable := Verbatim(text), verbatim(text, false); got != want || portable != want {
		t.Fatalf("%q: Verbatim gives %d and the portable code %d, and both should give %d", text, got, portable, want)
	}
}

func TestVerbatimChecksUTF8(t *testing.T) {
	page, letters := fence.Pages(t, 1), strings.Repeat("a", Width+4)
	text := fence.AtEnd(page, []byte("é"+letters+letters))
	for pair := range 1 << 16 {
		// The rest is what would complete a character of two, three or four bytes.
		for _, rest := range []string{"aa", "\x80a", "\xbf\xbf"} {
			at := text[2+pair%(Width+3):]
			copy(at, append([]byte{byte(pair >> 8), byte(pair)}, rest...))
			checkVerbatim(t, text)
			copy(at, "aaaa")
		}
	}
	random, characters := rand.New(rand.NewPCG(1, 2)), []rune("a ~\u0080я\u07ff\u0800語\ud7ff\ue000\ufffd\U00010000\U0010ffff")
	for range 20_000 {
		text = page[:0]
		for kinds := 1 + random.IntN(len(characters)); random.IntN(40) > 0 && len(text) < 1000; {
			text = utf8.AppendRune(text, characters[random.IntN(kinds)])
		}
		checkVerbatim(t, text)
		if text = fence.AtEnd(page, text[:random.IntN(len(text)+1)]); len(text) > 0 {
			checkVerbatim(t, text)
			text[random.IntN(len(text))] = byte(random.Uint32())
			checkVerbatim(t, text)
		}
	}
}

func TestVerbatimFindsEveryByteAtEveryPlace(t *testing.T) {
	page := fence.Pages(t, 1)
	for size := range 3*Width + 2 {
		letters := bytes.Repeat([]byte{'a'}, size)
		for _, text := range [][]byte{append(page[:0], letters...), fence.AtEnd(page, letters)} {
			checkVerbatim(t, text)
			for pos := range text {
				for c := range 256 {
					if size == 2*Width+5 || c == '"' {
						text[pos] = byte(c)
						checkVerbatim(t, text)
					}
				}
				text[pos] = 'a'
			}
		}
	}
}

// checkFollow predicts the lead-ins in a ring, ignoring every third, and returns where Follow stops.
func checkFollow(t *testing.T, page, record []byte, texts ...string) int {
	type result struct {
		end, last int
		marks     uint16
		matched   bool
		found     [8]Token
	}
	data := fence.AtEnd(page, append(slices.Clip(record), make([]byte, Width)...))
	run := func(follow func([]byte, int, *LeadIn) (int, *LeadIn, uint16, bool)) (r result) {
		ring := make([]LeadIn, len(texts))
		for i, text := range texts {
			l := &ring[i]
			l.Next, l.Marks, l.Size = &ring[(i+1)%len(ring)], 1<<(15-2*i), copy(l.Text[:], text)
			if r.found[i].Escaped = true; i%3 != 2 {
				l.Found = &r.found[i]
			}
		}
		var last *LeadIn
		r.end, last, r.marks, r.matched = follow(data, 0, &ring[len(ring)-1])
		r.last = int(last.Marks)
		return r
	}
	got, want := run(Follow), run(followPortable)
	if got != want {
		t.Fatalf("%q by %q: Follow gives %+v, and the portable code %+v", record, texts, got, want)
	}
	return got.end
}

func TestFollowPassesOnlyPlainValues(t *testing.T) {
	page := fence.Pages(t, 1)
	for value, passed := range map[string]int{
		`0`: 1, `01`: 1, `120`: 3, `""`: 2, `"a b"`: 5, strings.Repeat("9", 40): 40,
		`-1`: 2, `-01`: 2, `1.5`: 3, `-0.25`: 5, `null`: 4, `true`: 4, `false`: 5,
		`-`: 0, `--1`: 0, `1.`: 0, `.5`: 0, `1.2.3`: 0, `1.5e1`: 0, `fals`: 0, `nul`: 0, `-null`: 0,
		`0e1`: 0, `1E1`: 0, `"\n"`: 0, `"é"`: 0, `"open`: 0, ` 1`: 0, `[]`: 0, ``: 0,
	} {
		if passed > 0 {
			passed += len(`{"a":`)
		}
		if end := checkFollow(t, page, []byte(`{"a":`+value), `{"a":`); end != passed {
			t.Errorf("%s: it stops at %d, and should at %d", value, end, passed)
		}
	}
}

func TestFollowWithEveryByteAtEveryPlace(t *testing.T) {
	page, texts := fence.Pages(t, 1), []string{`{"a":`, `, "a name of more than 16": `, `,`}
	record := []byte(texts[0] + "12345678901234567890" + texts[1] + `"` + strings.Repeat("x", Width+2) + `"`)
	record = append(record, ",0,-10.25,-0.5,null,true,false}"...)
	texts = append(texts, slices.Repeat(texts[2:], 5)...)
	if end := checkFollow(t, page, record, texts...); end != len(record)-1 {
		t.Fatalf("it stops at %d, before the closing brace", end)
	}
	for pos, original := range record {
		checkFollow(t, page, record[:pos], texts...)
		for c := range 256 {
			record[pos] = byte(c)
			checkFollow(t, page, record, texts...)
		}
		record[pos] = original
	}
}

func TestFollowOnRandomRecords(t *testing.T) {
	page, random := fence.Pages(t, 1), rand.New(rand.NewPCG(1, 2))
	for range 2_000 {
		var record []byte
		texts := make([]string, 1+random.IntN(8))
		for i := range texts {
			texts[i] = strings.Repeat(",", random.IntN(Width+3))
			value := strings.Repeat("7", random.IntN(3*Width))
			if random.IntN(2) == 0 {
				value = `"` + value + `"`
			}
			record = append(record, texts[i]+value...)
		}
		checkFollow(t, page, record, texts...)
		checkFollow(t, page, record[:random.IntN(len(record)+1)], texts...)
	}
}

func FuzzVectors(f *testing.F) {
	page := fence.Pages(f, 1)
	f.Add([]byte(`{"a":1,"b":"some text that is longer than a vector","b":2.5}`), `{"a":`, `,"b":`)
	f.Fuzz(func(t *testing.T, record []byte, first, later string) {
		if len(record)+Width > len(page) || strings.Contains(first+later, "\x00") {
			t.Skip()
		}
		checkVerbatim(t, fence.AtEnd(page, record))
		checkFollow(t, page, record, first, later, later)
	})
}
