package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"runtime"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/model"
)

const maxBytes, maxPixels = 32 << 20, 50_000_000

type handler struct {
	batcher *batcher
	// turns bounds the requests that hold a decoded image.
	turns chan struct{}
}

func newHandler(b *batcher) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /{$}", &handler{b, make(chan struct{}, 2*b.limit*runtime.GOMAXPROCS(0))})
	return mux
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case h.turns <- struct{}{}:
		defer func() { <-h.turns }()
	case <-r.Context().Done():
		return
	}
	img, err := model.DecodeImage(body, maxPixels) // upright, as its Exif tag asks
	if err != nil {
		fail(w, err)
		return
	}
	outputs, err := h.batcher.infer(r.Context(), img)
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(outputs); err != nil { // JSON has no NaN
		fail(w, err)
	}
}

// fail answers with a 400 if the picture or its size is at fault. Any other error is logged, since it may name the server's files.
func fail(w http.ResponseWriter, err error) {
	if bad, ok := errors.AsType[*layoutopt.InputError](err); ok {
		http.Error(w, bad.Error(), http.StatusBadRequest)
		return
	}
	log.Print(err)
	http.Error(w, http.StatusText(http.StatusInternalServerError), http.StatusInternalServerError)
}
