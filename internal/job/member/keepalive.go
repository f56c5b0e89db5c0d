package member

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// defaultKeepAlive is far below the week after which Kafka forgets an unused transactional id, since brokers may be set to less.
const defaultKeepAlive = 5 * time.Minute

// keepAlive commits an empty transaction if the member has been idle for long. Otherwise its id would
// expire, and its next commit would cost it the session. The caller holds the turn.
func (s *Session) keepAlive() error {
	if time.Since(s.transactedAt) < cmp.Or(s.KeepAlive, defaultKeepAlive) {
		return nil
	}
	err := s.transact(s.alive, protocol.Transaction{})
	if err != nil && !errors.Is(err, protocol.ErrAborted) {
		return fmt.Errorf("%w: %w", commit.ErrUnknown, err)
	}
	return err
}
