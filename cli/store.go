package cli

import (
	"regexp"

	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/statestore"
)

// storeFlags is the one place where flags become a store.
type storeFlags struct {
	state     string
	retention statestore.Retention
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:/`)

func (f *storeFlags) bindStore(flags *pflag.FlagSet) {
	flags.StringVar(&f.state, "state", "", "the `DIR` that all members keep the job's state in, or none (required)")
}

func (f *storeFlags) openStore() (statestore.ColumnarStateStore, error) {
	switch scheme := urlScheme.FindString(f.state); {
	case f.state == "":
		return nil, wrongCallf("--state is required: give the directory that all members keep the job's state in, or none to keep nothing")
	case f.state == "none":
		return statestore.None(), nil
	case scheme != "":
		return nil, wrongCallf("--state does not support %s/ URLs: give a directory that all members share", scheme)
	}
	store, err := statestore.NewFileColumnarStateStore(f.state, f.retention)
	if err != nil {
		return nil, wrongCall{err}
	}
	return store, nil
}
