package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"io"
	"net/http"
	"runtime"

	"github.com/layoutopt/layoutopt"
)

const maxBytes, maxPixels = 32 << 20, 50_000_000

type handler struct {
	// program serves all requests at once.
	program *layoutopt.Program
	// turns bounds the requests that hold a decoded image and an arena.
	turns chan struct{}
}

type output struct {
	Shape  []int     `json:"shape"`
	Values []float64 `json:"values"`
}

func newHandler(program *layoutopt.Program) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /{$}", &handler{program, make(chan struct{}, runtime.GOMAXPROCS(0))})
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
	input, err := h.decode(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	outputs, err := h.program.Run(r.Context(), input) // stops if the client goes away
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	answer := map[string]output{}
	for i, port := range h.program.Outputs() {
		answer[port.Name] = output{port.Shape, outputs[i].Float64s()}
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(answer); err != nil { // JSON has no NaN
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (h *handler) decode(body []byte) (*layoutopt.Tensor, error) {
	size, _, err := image.DecodeConfig(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if int64(size.Width)*int64(size.Height) > maxPixels {
		return nil, fmt.Errorf("the image has over %d pixels", maxPixels)
	}
	img, _, err := image.Decode(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return layoutopt.FromImage(img, h.program.Inputs()[0], layoutopt.ImageOptions{})
}
