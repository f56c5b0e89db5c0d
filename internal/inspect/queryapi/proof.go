package queryapi

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Anyone who may join the Kafka group can announce a URL there. So a request to an announced URL carries, in place of the token,
//
//	Authorization: Varve-Proof TIME NONCE DIGEST MAC
//
// where the MAC covers that URL and all that is asked. Only the member at that URL takes it, and its answer has a MAC over the request's.

// ProofScheme names a proof in the header Authorization, and is the header that holds an answer's.
const ProofScheme = "Varve-Proof"

// proofLife is how far a proof's time may be from its receiver's clock. Within it a request can be replayed, and it changes nothing.
const proofLife = 2 * time.Minute

// ErrUnproven says that an answer may be anyone's.
var ErrUnproven = errors.New("it did not prove that it has the job's token: give every member the same token and release, and a clock within 2 minutes")

// Proof ties an answer to one request. That of a job with no token takes any answer.
type Proof struct{ token, request string }

func mac(token string, parts ...string) string {
	hash := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(hash, "%q", parts)
	return hex.EncodeToString(hash.Sum(nil))
}

func digest(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

func proofOf(r *http.Request, token, member, claim string) Proof {
	return Proof{token, mac(token, "request", member, r.Header.Get(JobHeader), r.Method, r.URL.RequestURI(), claim)}
}

// Prove authorizes a request, which must name its job already, for only the member that announced a URL.
func Prove(r *http.Request, body []byte, token, member string, now time.Time) Proof {
	if token == "" {
		return Proof{}
	}
	claim := fmt.Sprintf("%d %s %s", now.Unix(), rand.Text(), digest(body))
	proof := proofOf(r, token, member, claim)
	r.Header.Set("Authorization", ProofScheme+" "+claim+" "+proof.request)
	return proof
}

// Verify checks the proof of a request to the member that announced a URL. It reads the body only once the rest is proven, and puts it back.
func Verify(r *http.Request, token, member string, now time.Time) (Proof, error) {
	words := strings.SplitN(r.Header.Get("Authorization"), " ", 5)
	if len(words) != 5 {
		return Proof{}, errors.New("the proof is malformed")
	}
	proof := proofOf(r, token, member, strings.Join(words[1:4], " "))
	if !hmac.Equal([]byte(words[4]), []byte(proof.request)) {
		return Proof{}, errors.New("the proof is for another token, member or request")
	}
	if seconds, err := strconv.ParseInt(words[1], 10, 64); err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > proofLife {
		return Proof{}, fmt.Errorf("the proof's time is over %s from this member's clock", proofLife)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Proof{}, err
	} else if digest(body) != words[3] {
		return Proof{}, errors.New("the proof is for another body")
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return proof, nil
}

// OfAnswer is the value of an answer's header.
func (p Proof) OfAnswer(status int, body []byte) string {
	return mac(p.token, "answer", p.request, strconv.Itoa(status), digest(body))
}

// Check returns ErrUnproven unless the answer, or refusal, is to this request and from a holder of the token.
func (p Proof) Check(response *http.Response, body []byte) error {
	if p.token != "" && !hmac.Equal([]byte(response.Header.Get(ProofScheme)), []byte(p.OfAnswer(response.StatusCode, body))) {
		return fmt.Errorf("%s answered %d, and %w", response.Request.URL.Host, response.StatusCode, ErrUnproven)
	}
	return nil
}
