package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestEmbed(t *testing.T) {
	e, err := newEncoder(t.Context(), "toy.yaml", "vocab.txt")
	if err != nil {
		t.Fatal(err)
	}
	defer e.session.Close()
	post := func(text string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		e.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(text)))
		return answer
	}
	if ids := e.vocabulary.tokenize("Cäts, catty DOG"); !slices.Equal(ids, []int64{1, 3, 7, 0, 0, 4, 2}) {
		t.Errorf("the tokens are %v", ids)
	}
	const want = "[[0.6,0.8,0],[0.6,0,0.8],[1,0,0]]\n"
	got := post("A cat sleeps.\nThe dog runs\nCats").Body.String()
	if plans := e.session.Stats().Plans; got != want || plans != 1 {
		t.Errorf("got %s from %d plans, want %s from one", got, plans, want)
	}
	e.vocabulary["bird"] = 99
	if answer := post("bird"); answer.Code != http.StatusBadRequest {
		t.Errorf("a token that the model lacks gives status %d: %s", answer.Code, answer.Body)
	}
}
