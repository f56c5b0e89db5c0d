package server

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/inspect/queryapi"
)

// authenticate passes on the requests that have the token, or a proof of it. It proves its answers to the latter.
func (h *Handler) authenticate(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, 2*maxRequestBytes)
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch {
		case h.config.Token == "", strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(h.config.Token)) == 1:
			next(w, r)
		case scheme == queryapi.ProofScheme:
			h.answerProven(w, r, next)
		default:
			refuse(w, refusalf(http.StatusUnauthorized, "send the job's token in the header Authorization: Bearer TOKEN"))
		}
	}
}

func (h *Handler) answerProven(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	proof, err := queryapi.Verify(r, h.config.Token, h.url, time.Now())
	if err != nil {
		refuse(w, refusal{err, http.StatusUnauthorized})
		return
	}
	held := &heldAnswer{ResponseWriter: w}
	next(held, r)
	status := cmp.Or(held.status, http.StatusOK)
	w.Header().Set(queryapi.ProofScheme, proof.OfAnswer(status, held.body.Bytes()))
	w.WriteHeader(status)
	_, _ = held.body.WriteTo(w) // whoever asked has gone
}

// heldAnswer waits for its proof, which goes in a header.
type heldAnswer struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (a *heldAnswer) WriteHeader(status int)         { a.status = status }
func (a *heldAnswer) Write(data []byte) (int, error) { return a.body.Write(data) }
