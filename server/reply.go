package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/job/admin"
	"github.com/varve-stream/varve/statestore"
)

// refusal is an error with its own HTTP status.
type refusal struct {
	error
	status int
}

func refusalf(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

// wrongRequest leaves a refusal the status that it has.
func wrongRequest(err error) error {
	if errors.As(err, &refusal{}) {
		return err
	}
	return refusal{err, http.StatusBadRequest}
}

// refuse never answers 404, which means only that a key has no row.
func refuse(w http.ResponseWriter, err error) {
	r := refusal{err, http.StatusInternalServerError}
	switch {
	case errors.As(err, &r):
	case errors.Is(err, lookup.ErrMoving), errors.Is(err, admin.ErrRestoring):
		r.status = http.StatusServiceUnavailable
	case errors.Is(err, statestore.ErrNotRetained):
		r.status = http.StatusGone
	case errors.Is(err, catalog.ErrTooLarge):
		r.status = http.StatusUnprocessableEntity
	case errors.Is(err, context.DeadlineExceeded):
		r.status, err = http.StatusGatewayTimeout, fmt.Errorf("the answer took over %s: ask for less, or use `state dump`", requestTimeout)
	}
	switch r.status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": redact.Marked(err).Error()}) // whoever asked has gone
}

func reply(w http.ResponseWriter, body any) error {
	data, err := json.Marshal(body)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(data, '\n'))
	}
	return err
}

func readBody(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	var tooLarge *http.MaxBytesError
	if err := decoder.Decode(into); errors.As(err, &tooLarge) {
		return refusalf(http.StatusRequestEntityTooLarge, "the body is over %d bytes: ask for fewer keys", tooLarge.Limit)
	} else if err != nil {
		return wrongRequest(fmt.Errorf(`the body must be JSON, like {"keys":[["a"],["b"]]}: %w`, err))
	}
	return nil
}
