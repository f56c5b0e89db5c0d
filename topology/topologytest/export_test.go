package topologytest

// StoredBytes commits, and returns the size of all the changes stored for a node.
func (d *Driver) StoredBytes(node string) int { return len(d.Commit().state[node]) }
