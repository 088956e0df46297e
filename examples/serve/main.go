// Serve runs a model on each image that is posted to it, and answers with the outputs as JSON.
// Where the height and width are open, each image keeps its proportions. Requests of one size that
// arrive while the cores are busy run as one batch. On SIGINT or SIGTERM it
// answers those that it has accepted, and exits.
//
//	go run ./examples/serve -model net.onnx
//	curl --data-binary @photo.jpg localhost:8080
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/layoutopt/layoutopt"
)

func main() {
	path := flag.String("model", "examples/mobilenet_v2.yaml", "an ONNX or YAML `file` whose one input is an image")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	batch := flag.Int("batch", 8, "the most requests in one run, if the model's batch is open")
	side := flag.Int("size", 224, "the longer side of the input, where the model's height and width are open")
	step := flag.Int("step", 32, "what both sides are then a multiple of")
	flag.Parse()
	if err := run(*path, *address, *batch, *side, *step); err != nil {
		log.Fatal(err)
	}
}

func run(path, address string, batch, side, step int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	m, err := layoutopt.Load(path)
	if err != nil {
		return err
	}
	// A busy server does the most with one thread to a batch.
	session, err := layoutopt.NewSession(ctx, m, layoutopt.WithThreads(1), layoutopt.WithNotices(func(notice string) { log.Print(notice) }))
	if err != nil {
		return err
	}
	defer session.Close()
	batcher, err := newBatcher(ctx, m, session, batch, side, step)
	if err != nil {
		return err
	}
	defer batcher.start(runtime.GOMAXPROCS(0))()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	log.Printf("serving %s on http://%s, in batches of up to %d", path, listener.Addr(), batcher.limit)
	return serve(ctx, listener, newHandler(batcher))
}

// serve answers until ctx is done, and then lets the requests in progress finish.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}
