package keyed

import "bytes"

// Follow saves memory in a column of bytes that mostly repeats an earlier one of its table: a cell that is set to what
// the leader's holds keeps no copy. Nothing else shows it. The table must be new, and the leader must follow none and have its type.
//
// Setting a leader's cell first gives its followers copies, so make null beforehand those that are about to be set too.
func (c *Cells) Follow(leader *Cells) {
	c.leader, leader.followers = leader, append(leader.followers, c)
}

// IsFollowing reports whether the given cells of a follower are all known to be as its leader's.
func (c *Cells) IsFollowing(ids []int32) bool {
	for _, id := range ids {
		if !c.follows[id] && (c.Valid[id] || c.leader.Valid[id]) {
			return false
		}
	}
	return true
}

// SetWithFollowers is SetBytes for a cell and those of all its followers, which must be following it there.
func (c *Cells) SetWithFollowers(id int32, value []byte) {
	c.Valid[id] = true
	c.blobs.set(id, value)
	for _, follower := range c.followers {
		follower.Valid[id], follower.follows[id] = true, true
	}
}

// blob returns a cell of bytes, wherever it is kept.
func (c *Cells) blob(id int32) []byte {
	switch {
	case c.leader == nil:
		return c.blobs.get(id)
	case c.follows[id]:
		return c.leader.blobs.get(id)
	}
	return c.blobs.getSparse(id)
}

func (c *Cells) setBlob(id int32, value []byte) {
	if c.leader != nil {
		if c.follows[id] = len(value) > 0 && bytes.Equal(value, c.leader.blobs.get(id)); c.follows[id] {
			value = nil
		}
		c.blobs.setSparse(id, value)
		return
	}
	for _, follower := range c.followers {
		if follower.follows[id] {
			follower.follows[id] = false
			follower.blobs.setSparse(id, c.blobs.get(id))
		}
	}
	c.blobs.set(id, value)
}
