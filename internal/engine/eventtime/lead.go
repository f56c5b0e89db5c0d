package eventtime

// The bounds on how far an input may run ahead of the slowest. They are in rows, since those are what take memory.
const minRowsAhead, maxRowsAhead = 50_000, 400_000

// lead is how far one input is ahead of the slowest, and how far it may be.
//
// News of the slowest takes two commits to cross a repartition, so an input that
// keeps step with it needs room for the rows of several. A sparse input needs
// little, and each of its rows is likely to open a window. So beyond minRowsAhead,
// an input may lead by only as much time as the slowest covers in a few commits.
type lead struct {
	// recent are the latest batches, oldest first, that may be ahead.
	recent []progress
	rows   int
	// pace is the slowest input's watermark, and paceAtCommit what it was at the last commit.
	pace, paceAtCommit, allowance int64
}

func newLead() lead { return lead{pace: Never, paceAtCommit: Never} }

type progress struct {
	watermark int64
	rows      int
}

func (l *lead) note(watermark int64, rows int) {
	l.recent, l.rows = append(l.recent, progress{watermark, rows}), l.rows+rows
	for l.rows-l.recent[0].rows > maxRowsAhead {
		l.recent, l.rows = l.recent[1:], l.rows-l.recent[0].rows
	}
}

// isTooLong takes the watermark of the slowest input.
func (l *lead) isTooLong(pace int64) bool {
	for l.pace = pace; len(l.recent) > 0 && l.recent[0].watermark <= pace; {
		l.recent, l.rows = l.recent[1:], l.rows-l.recent[0].rows
	}
	return l.rows > maxRowsAhead || l.rows > minRowsAhead && l.recent[len(l.recent)-1].watermark > Plus(pace, l.allowance)
}

func (l *lead) atCommit() {
	const commits = 4
	l.allowance -= l.allowance / commits
	if covered := l.pace - l.paceAtCommit; l.paceAtCommit != Never && l.pace != Forever && covered > 0 {
		l.allowance = max(l.allowance, commits*min(covered, int64(LongestSpan)))
	}
	l.paceAtCommit = l.pace
}

// AtCommit must follow each commit.
func (s *Tracker) AtCommit() {
	for _, clock := range s.clocks {
		clock.lead.atCommit()
	}
}

// IsTooFarAhead reports that a topic must wait for the slowest input, whose watermark is given.
func (s *Tracker) IsTooFarAhead(topic string, slowest int64) bool {
	return s.clocks[topic].lead.isTooLong(slowest)
}
