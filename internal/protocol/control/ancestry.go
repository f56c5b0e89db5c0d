package control

import "slices"

// origin says that a timeline was restored from an epoch of its parent.
type origin struct {
	timeline, parent, epoch int64
	mend                    *Mend
}

// Ancestry is the history that a timeline's state descends from.
type Ancestry struct {
	Timeline int64
	// Left holds, for each timeline that it descends from, the epoch at which it left that one.
	Left map[int64]int64
}

// Ancestry returns that of the current timeline.
func (s *State) Ancestry() Ancestry {
	a, child := Ancestry{s.Timeline.Number, map[int64]int64{}}, s.Timeline.Number
	for _, from := range slices.Backward(s.origins) {
		if from.timeline == child {
			a.Left[from.parent], child = from.epoch, from.parent
		}
	}
	return a
}

// Undid reports that a restore went back past an epoch, so that the state does not descend from it.
func (a Ancestry) Undid(v Verdict) bool {
	last, isAncestor := a.Left[v.Timeline]
	return v.Timeline < a.Timeline && (!isAncestor || v.Epoch > last)
}
