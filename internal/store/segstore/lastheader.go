package segstore

import "context"

// LastHeader returns the header of a partition's highest commit, or nil if it has none. Only
// Kafka knows whether that one was confirmed, so it may inform a person, and never a load.
func (s *Store) LastHeader(ctx context.Context, partition int32) (header []byte, err error) {
	// A running owner may collect a segment between the listing and the reading.
	const attempts = 5
	for range attempts {
		if header, err = s.lastHeader(ctx, partition); !unreadable(err) {
			break
		}
	}
	return header, err
}

func (s *Store) lastHeader(ctx context.Context, partition int32) ([]byte, error) {
	live, standing, err := s.Newest(ctx, partition)
	if err != nil || standing != Unsure {
		return live.Header, err
	}
	l, err := s.scan(ctx, partitionDir(partition))
	if err != nil {
		return nil, err
	}
	var last segmentFile
	for _, segment := range l.segments {
		if !segment.merged && segment.seq >= last.seq {
			last = segment
		}
	}
	if last.name == "" {
		return nil, nil
	}
	head, err := s.Head(ctx, partition, last.name)
	return head.Header, err
}
