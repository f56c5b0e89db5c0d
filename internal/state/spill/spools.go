package spill

// Spools holds a spool for each of some nodes.
type Spools map[string]*Spool

// Add appends to a node's spool, which it makes in dir if there is none.
func (s Spools) Add(dir, node string, data []byte) error {
	if s[node] == nil {
		s[node] = NewSpool(dir)
	}
	_, err := s[node].Write(data)
	return err
}

// Close frees them all.
func (s Spools) Close() {
	for _, spool := range s {
		spool.Close()
	}
}
