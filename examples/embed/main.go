// Embed serves a BERT-like text encoder, such as MiniLM. It answers each line that is posted to it with a
// vector of length 1, so the product of two vectors says how alike their sentences are.
//
//	go run ./examples/embed -model model.onnx -vocabulary vocab.txt
//	curl --data-binary $'A cat sleeps.\nThe dog runs.' localhost:8080
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/layoutopt/layoutopt"
)

func main() {
	model := flag.String("model", "examples/embed/toy.yaml", "an ONNX or YAML `file` whose first output has a vector for each token")
	words := flag.String("vocabulary", "examples/embed/vocab.txt", "the model's uncased WordPiece vocabulary, a `file` of one token to a line")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	flag.Parse()
	e, err := newEncoder(context.Background(), *model, *words)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving %s on http://%s", *model, *address)
	server := &http.Server{Addr: *address, Handler: e, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func (e *encoder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const maxBytes = 64 << 10
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	vectors := [][]float32{}
	for sentence := range strings.Lines(string(text)) {
		vector, err := e.embed(r.Context(), sentence)
		if _, callers := errors.AsType[*layoutopt.InputError](err); callers {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		vectors = append(vectors, vector)
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(vectors); err != nil { // JSON has no NaN
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
