package exchange

import "iter"

// In a small job each partition sends its news to every other. In a larger one that would take too many records, so
// the partitions form a tree. Each reports to its parent, for itself and all below it, and the root sends every
// partition one summary, which stands for all the senders.
//
// Invariants:
//
//  1. News never overtakes the rows that it vouches for. A relay reads only committed reports, and by then their
//     senders' rows are in every partition's log, so what it writes comes after them, whenever they become visible.
//  2. One transaction writes a summary to every partition. So rows that were sent after someone read an epoch's
//     marker follow that marker everywhere.
//  3. A relay stores what it has heard in the commit that passes it on, and each ownership speaks at its first commit.
//     So no news is lost, and whatever has been forgotten is heard again.
//  4. News counts only if its tree had all of the job's partitions. A partition keeps its parent when the job grows.

// FanIn is how many partitions report to one, and the size of the largest job that needs no tree.
// Stored reports depend on it, so a change needs a migration.
const FanIn = 16

func (x *Exchange) isTree() bool { return x.Partitions > x.FanIn }

// parentOf is a lower partition, and one that the topic has.
func (x *Exchange) parentOf(partition int32) int32 {
	return (partition - 1) / x.FanIn % int32(len(x.targets))
}

func (x *Exchange) children() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for block := x.node.Partition; x.Receives && block*x.FanIn+1 < x.Partitions; block += int32(len(x.targets)) {
			for child := block*x.FanIn + 1; child <= (block+1)*x.FanIn && child < x.Partitions; child++ {
				if !yield(child) {
					return
				}
			}
		}
	}
}

// with is what holds for two senders together.
func (s Sender) with(other Sender) Sender {
	s.Mark = s.With(other.Mark)
	s.Marker, s.Reach, s.Due = min(s.Marker, other.Marker), max(s.Reach, other.Reach), min(s.Due, other.Due)
	s.Loaded, s.Singly, s.SomeSingly = s.Loaded && other.Loaded, s.Singly && other.Singly, s.SomeSingly || other.SomeSingly
	return s
}

// gathered is the news of this partition and of all below it.
func (x *Exchange) gathered() Sender {
	all := x.news()
	all.Marker, all.Reach, all.SomeSingly, all.Of = x.Marked, x.Reach, x.Singly, x.Partitions
	for child := range x.children() {
		report, isHeard := x.Reports[child]
		if !isHeard {
			report = Unheard
		}
		all = all.with(report)
	}
	return all
}

// relay passes that on, if it has changed.
func (x *Exchange) relay() {
	all := x.gathered()
	x.hasReport = false
	if x.told != nil && *x.told == all {
		return
	}
	x.told, x.newsBody = new(all), appendNews(x.newsBody[:0], all)
	if x.node.Partition > 0 {
		x.send(int(x.parentOf(x.node.Partition)), reportMessage, x.newsBody)
		return
	}
	x.sendToAll(summaryMessage, x.newsBody)
}

// ToRelay reports that news from below waits here for a commit, and whether an epoch waits with it.
func (x *Exchange) ToRelay() (news, marker bool) {
	if !x.hasReport {
		return false, false
	}
	all, told := x.gathered(), Unheard
	if x.told != nil {
		told = *x.told
	}
	return all != told, all.Marker > told.Marker
}

// isWhole reports that news is from a tree, and from one that left none of this job's partitions out.
func (x *Exchange) isWhole(news Sender) bool { return x.isTree() && news.Of >= x.Partitions }

func (x *Exchange) noteReport(child int32, report Sender) {
	if !x.isWhole(report) || child <= 0 || child >= x.Partitions || x.parentOf(child) != x.node.Partition {
		return
	}
	if x.Reports == nil {
		x.Reports, x.ReportsAmong = map[int32]Sender{}, x.Targets
	}
	x.Reports[child], x.hasReport = report, true
}

// restoreReports drops those that were made in another tree.
func (x *Exchange) restoreReports(stored Stage) {
	for child, report := range stored.Reports {
		if stored.ReportsAmong == x.Targets {
			x.noteReport(child, report.recalled())
		}
	}
}

// isSummary reports that one entry stands for all the senders.
func isSummary(senders []Sender) bool { return len(senders) == 1 && senders[0].Of > 0 }
