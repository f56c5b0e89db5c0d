package segstore

import (
	"context"
	"encoding/json"

	"github.com/varve-stream/varve/internal/base/frame"
)

// Records are the small files: one frame around one JSON object.
var (
	identityFormat = frame.Format{Name: "store identity", Magic: [4]byte{'V', 'I', 'D', 'N'}, Version: 1}
	completeFormat = frame.Format{Name: "complete mark", Magic: [4]byte{'V', 'C', 'M', 'P'}, Version: 1}
	retiredFormat  = frame.Format{Name: "retired mark", Magic: [4]byte{'V', 'R', 'E', 'T'}, Version: 1}
	leaseFormat    = frame.Format{Name: "lease", Magic: [4]byte{'V', 'L', 'S', 'E'}, Version: 1}
)

func (s *Store) putRecord(ctx context.Context, format frame.Format, path string, record any) error {
	data, err := format.Append(nil, func(dst []byte) ([]byte, error) {
		body, err := json.Marshal(record)
		return append(dst, body...), err
	})
	if err != nil {
		return s.fileError("encode", path, err)
	}
	return s.put(ctx, path, data)
}

func (s *Store) getRecord(ctx context.Context, format frame.Format, path string, record any) (found bool, err error) {
	data, found, err := s.get(ctx, path)
	if !found {
		return false, err
	}
	body, err := onlyFrame(format, data)
	if err != nil {
		return false, s.fileError("read", path, err)
	}
	if err := json.Unmarshal(body, record); err != nil {
		return false, s.fileError("read", path, corrupt("%s is malformed: %v", format.Name, err))
	}
	return true, nil
}
