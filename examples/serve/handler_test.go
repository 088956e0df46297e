package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/layoutopt/layoutopt"
)

func TestHandler(t *testing.T) {
	m, err := layoutopt.Load("../../testdata/colour.yaml")
	if err != nil {
		t.Fatal(err)
	}
	program, err := layoutopt.Compile(t.Context(), m)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	photo, err := os.ReadFile("../../testdata/green.png")
	if err != nil {
		t.Fatal(err)
	}
	ask := func(method string, body []byte, wantStatus int) []byte {
		t.Helper()
		answer := httptest.NewRecorder()
		newHandler(program).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), method, "/", bytes.NewReader(body)))
		if answer.Code != wantStatus {
			t.Fatalf("%s of %d bytes: status %d, want %d: %s", method, len(body), answer.Code, wantStatus, answer.Body)
		}
		return answer.Body.Bytes()
	}

	var got map[string]output
	if err := json.Unmarshal(ask(http.MethodPost, photo, http.StatusOK), &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]output{"scores": {[]int{1, 3, 1, 1}, []float64{0, 1, 0.2}}}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	ask(http.MethodPost, photo[:len(photo)-20], http.StatusBadRequest)
	ask(http.MethodPost, []byte("not an image"), http.StatusBadRequest)
	ask(http.MethodGet, nil, http.StatusMethodNotAllowed)
}
