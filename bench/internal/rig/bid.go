package rig

import (
	"math/rand/v2"
	"strconv"
)

const (
	// BidBytes is the length of a bid as JSON.
	BidBytes = 128
	// Partitions is that of every input topic.
	Partitions = 4
)

var channels = [...]string{"web", "ios", "android", "partner"}

// AppendBid appends a bid as JSON. Its noise decides the fields that no job reads.
func AppendBid(to []byte, auction, price, timeMs int64, noise uint64) []byte {
	end := len(to) + BidBytes - len(`"}`)
	var random rand.PCG
	random.Seed(1, noise)
	to = strconv.AppendInt(append(to, `{"auction":`...), auction, 10)
	to = strconv.AppendUint(append(to, `,"bidder":`...), random.Uint64()%1_000_000, 10)
	to = strconv.AppendInt(append(to, `,"price":`...), price, 10)
	to = append(append(to, `,"channel":"`...), channels[random.Uint64()%uint64(len(channels))]...)
	to = strconv.AppendInt(append(to, `","time_ms":`...), timeMs, 10)
	to = append(to, `,"extra":"`...)
	return append(AppendLetters(to, end-len(to), &random), `"}`...)
}

// AppendLetters appends n random letters, which flatter no compression.
func AppendLetters(to []byte, n int, random *rand.PCG) []byte {
	for range n {
		to = append(to, 'a'+byte(random.Uint64()%26))
	}
	return to
}
