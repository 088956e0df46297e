// Serve runs a model on each image that is posted to it, and answers with the outputs as JSON.
//
//	go run ./examples/serve -model net.onnx
//	curl --data-binary @photo.jpg localhost:8080
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/layoutopt/layoutopt"
)

func main() {
	path := flag.String("model", "examples/mobilenet_v2.yaml", "an ONNX or YAML `file` whose one input is an image")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	flag.Parse()
	if err := run(*path, *address); err != nil {
		log.Fatal(err)
	}
}

func run(path, address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	m, err := layoutopt.Load(path)
	if err != nil {
		return err
	}
	// A busy server does the most with one thread to a request.
	program, err := layoutopt.Compile(ctx, m, layoutopt.WithThreads(1), layoutopt.WithNotices(func(notice string) { log.Print(notice) }))
	if err != nil {
		return err
	}
	defer program.Close()
	if len(program.Inputs()) != 1 {
		return errors.New("the model must have one input")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	log.Printf("serving %s on http://%s", path, listener.Addr())
	return serve(ctx, listener, newHandler(program))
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
