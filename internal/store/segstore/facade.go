package segstore

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"time"
)

// Facade is the public method set of every built-in store. A store embeds it
// under an unexported alias, which keeps the engine out of its API.
type Facade struct{ store *Store }

// NewFacade checks a user's retention and opens the store in bucket.
func NewFacade(bucket Bucket, keepEpochs int, keepAge time.Duration) (Facade, error) {
	if keepEpochs < 0 || keepAge < 0 {
		return Facade{}, fmt.Errorf("store %s: retention of %d epochs and age %s must not be negative; leave both zero to keep %d epochs",
			bucket, keepEpochs, keepAge, defaultKeepEpochs)
	}
	return FacadeOf(New(bucket, Options{KeepEpochs: keepEpochs, KeepAge: keepAge})), nil
}

// FacadeOf makes an engine with any options usable wherever a public store is wanted.
func FacadeOf(store *Store) Facade { return Facade{store} }

func (f Facade) engine() *Store { return f.store }

// Of returns the engine behind a built-in store.
func Of(store any) (*Store, bool) {
	facade, ok := store.(interface{ engine() *Store })
	if value := reflect.ValueOf(store); !ok || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, false
	}
	return facade.engine(), facade.engine() != nil
}

// Load returns the snapshot, which is empty if there is none.
func (f Facade) Load(ctx context.Context, partition int32, epoch int64) (map[string][]byte, error) {
	return f.store.Load(ctx, partition, epoch)
}

// Save replaces the snapshot, atomically and durably.
func (f Facade) Save(ctx context.Context, partition int32, epoch int64, snapshot map[string][]byte) error {
	return f.store.Save(ctx, partition, epoch, snapshot)
}

// RetainedEpochs returns the partition's barrier epochs, ascending.
func (f Facade) RetainedEpochs(ctx context.Context, partition int32) ([]int64, error) {
	return f.store.RetainedEpochs(ctx, partition)
}

// Retain keeps the epoch from being reclaimed, by any process, until the lease is closed.
func (f Facade) Retain(ctx context.Context, epoch int64) (io.Closer, error) {
	lease, err := f.store.Retain(ctx, epoch)
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// String says where the store is.
func (f Facade) String() string { return f.store.String() }

// None is the store that keeps nothing.
type None struct{}

// Load returns an empty snapshot.
func (None) Load(context.Context, int32, int64) (map[string][]byte, error) {
	return map[string][]byte{}, nil
}

// Save discards the snapshot.
func (None) Save(context.Context, int32, int64, map[string][]byte) error { return nil }

// IsNone reports whether store is the one that keeps nothing.
func IsNone(store any) bool {
	_, ok := store.(None)
	return ok
}
