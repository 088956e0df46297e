package main

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/color"
	"image/jpeg"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/layoutopt/layoutopt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// gray gives an image back in gray.
const gray = `{version: 1, inputs: [{name: x, shape: [-1, 1, -1, -1]}], nodes: [{name: y, op: Elemwise, mode: relu, inputs: [x]}], outputs: [y]}`

func batcherFor(t *testing.T, m *layoutopt.Model) *batcher {
	session := must(layoutopt.NewSession(t.Context(), m))
	t.Cleanup(func() { _ = session.Close() })
	return must(newBatcher(t.Context(), m, session, 4, 2, 1))
}

func ask(t *testing.T, b *batcher, method string, body []byte, wantStatus int) (outputs map[string]output) {
	t.Helper()
	answer := httptest.NewRecorder()
	newHandler(b).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), method, "/", bytes.NewReader(body)))
	if answer.Code != wantStatus {
		t.Fatalf("%s of %d bytes: status %d, want %d: %s", method, len(body), answer.Code, wantStatus, answer.Body)
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &outputs); err != nil && wantStatus == http.StatusOK {
		t.Fatal(err)
	}
	return outputs
}

func wantOutput(t *testing.T, got, want output) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHandler(t *testing.T) {
	b, photo := batcherFor(t, must(layoutopt.Load("../../testdata/colour.yaml"))), must(os.ReadFile("../../testdata/green.png"))
	defer b.start(1)()
	wantOutput(t, ask(t, b, http.MethodPost, photo, http.StatusOK)["scores"], output{[]int{1, 3, 1, 1}, []float64{0, 1, 0.2}})
	ask(t, b, http.MethodPost, photo[:len(photo)-20], http.StatusBadRequest)
	ask(t, b, http.MethodPost, []byte("not an image"), http.StatusBadRequest)
	ask(t, b, http.MethodGet, nil, http.StatusMethodNotAllowed)
}

func TestPhotosAreUpright(t *testing.T) {
	b, halves := batcherFor(t, must(layoutopt.LoadBytes([]byte(gray)))), image.NewGray(image.Rect(0, 0, 16, 16))
	defer b.start(1)()
	for i := range halves.Pix {
		halves.Pix[i] = byte(255 * (i % 16 / 8)) // white on the right, which is the bottom once it is turned
	}
	var file bytes.Buffer
	must(0, jpeg.Encode(&file, halves, &jpeg.Options{Quality: 100}))
	const turnRight = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	got := ask(t, b, http.MethodPost, slices.Insert(file.Bytes(), 2, []byte(turnRight)...), http.StatusOK)
	wantOutput(t, got["y"], output{[]int{1, 1, 2, 2}, []float64{1.0 / 7, 1.0 / 7, 6.0 / 7, 6.0 / 7}})
}

func TestPicturesKeepTheirProportions(t *testing.T) {
	b := batcherFor(t, must(layoutopt.LoadBytes([]byte(gray))))
	defer b.start(1)()
	var jobs []*job
	for size, want := range map[image.Point][]int{{40, 20}: {1, 1, 1, 2}, {3, 90}: {1, 1, 2, 1}, {9, 8}: {1, 1, 2, 2}} {
		img := image.NewGray(image.Rectangle{Max: size})
		jobs = append(jobs, &job{image: img}, &job{image: img})
		if got := must(b.infer(t.Context(), img))["y"].Shape; !slices.Equal(got, want) {
			t.Errorf("a picture of %v became %v, want %v", size, got, want)
		}
	}
	if batches := b.bySize(jobs); len(batches) != 3 {
		t.Errorf("pictures of three sizes made %d batches", len(batches))
	}
}

func TestWaitingRequestsShareARun(t *testing.T) {
	b := batcherFor(t, must(layoutopt.LoadBytes([]byte(gray))))
	b.jobs = make(chan *job, 6)
	for i := range cap(b.jobs) {
		img := image.NewGray(image.Rect(0, 0, 1, 1))
		img.Set(0, 0, color.Gray{byte(51 * i)})
		b.jobs <- &job{image: img, outputs: map[string]output{}}
	}
	batch := b.gather(<-b.jobs)
	if err := b.run(batch); err != nil || len(batch) != 4 {
		t.Fatalf("got a batch of %d: %v", len(batch), err)
	}
	for i, j := range batch {
		wantOutput(t, j.outputs["y"], output{[]int{1, 1, 2, 2}, slices.Repeat([]float64{float64(i) / 5}, 4)})
	}

	mixes := `{version: 1, inputs: [{name: x, shape: [-1, 1, 2, 2]}], nodes: [{name: y, op: Transpose, perm: [1, 0, 2, 3], inputs: [x]}], outputs: [y]}`
	if limit := batcherFor(t, must(layoutopt.LoadBytes([]byte(mixes)))).limit; limit != 1 {
		t.Errorf("a model whose output has no batch axis is run %d images at a time", limit)
	}
}

func TestShutdownAnswersRequestsInProgress(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	b := batcherFor(t, must(layoutopt.Load("../../testdata/colour.yaml")))
	defer b.start(1)()
	var serving sync.WaitGroup
	serving.Go(func() {
		must(0, serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stop()
			newHandler(b).ServeHTTP(w, r)
		})))
	})
	photo := bytes.NewReader(must(os.ReadFile("../../testdata/green.png")))
	answer, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+listener.Addr().String(), photo)))
	if err != nil || answer.StatusCode != http.StatusOK {
		t.Fatal(answer, err)
	}
	must(0, answer.Body.Close())
	serving.Wait()
}
