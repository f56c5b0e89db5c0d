package queryapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const member, body = "http://127.0.0.1:1", `{"keys":[[1]]}`

var sent = time.Unix(1e9, 0)

func proven() (*http.Request, Proof) {
	r := httptest.NewRequest(http.MethodPost, member+"/v1/state/a%2Fb?limit=1", strings.NewReader(body))
	r.Header.Set(JobHeader, "job")
	return r, Prove(r, []byte(body), "sesame", member, sent)
}

func TestAProofServesOneRequestToOneMemberForAWhile(t *testing.T) {
	r, _ := proven()
	_, err := Verify(r, "sesame", member, sent.Add(proofLife))
	require.NoError(t, err)
	read, err := io.ReadAll(r.Body)
	require.NoError(t, err)
	require.Equal(t, body, string(read))

	type arrival struct {
		*http.Request
		token, member string
		at            time.Time
	}
	for name, change := range map[string]func(*arrival){
		"token":  func(a *arrival) { a.token = "barley" },
		"member": func(a *arrival) { a.member += "0" },
		"late":   func(a *arrival) { a.at = sent.Add(proofLife + time.Second) },
		"early":  func(a *arrival) { a.at = sent.Add(-proofLife - time.Second) },
		"method": func(a *arrival) { a.Method = http.MethodGet },
		"path":   func(a *arrival) { a.URL.Path = "/v1/status" },
		"query":  func(a *arrival) { a.URL.RawQuery = "limit=2" },
		"job":    func(a *arrival) { a.Header.Del(JobHeader) },
		"body":   func(a *arrival) { a.Body = http.NoBody },
		"cut":    func(a *arrival) { a.Header.Set("Authorization", ProofScheme) },
		"time": func(a *arrival) {
			a.Header.Set("Authorization", strings.Replace(a.Header.Get("Authorization"), " 1000000000 ", " 1000000001 ", 1))
		},
	} {
		a := arrival{token: "sesame", member: member, at: sent}
		a.Request, _ = proven()
		change(&a)
		_, err := Verify(a.Request, a.token, a.member, a.at)
		require.Error(t, err, name)
	}
}

func TestAnAnswerServesOneRequest(t *testing.T) {
	r, asked := proven()
	answering, err := Verify(r, "sesame", member, sent)
	require.NoError(t, err)
	response := &http.Response{Request: r, StatusCode: http.StatusOK, Header: http.Header{ProofScheme: {answering.OfAnswer(http.StatusOK, []byte("1"))}}}
	require.NoError(t, asked.Check(response, []byte("1")))
	require.ErrorIs(t, asked.Check(response, []byte("2")), ErrUnproven)
	_, again := proven()
	require.ErrorIs(t, again.Check(response, []byte("1")), ErrUnproven)
	response.StatusCode = http.StatusNotFound
	require.ErrorIs(t, asked.Check(response, []byte("1")), ErrUnproven)
}
