package main

import (
	"log"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/vision"
)

const minScore, maxIoU = 0.25, 0.7

// describe returns a model's class names and input size. The exporter writes both as Python literals, which YAML reads.
func describe(net *layoutopt.Model) (names map[int]string, size [2]int) {
	size = [2]int{640, 640}
	check(yaml.Unmarshal([]byte(net.Metadata()["names"]), &names))
	check(yaml.Unmarshal([]byte(net.Metadata()["imgsz"]), &size))
	if len(names) == 0 {
		log.Fatal("the model names no classes, so it is not an Ultralytics export")
	}
	return names, size
}

// candidates returns the boxes of an output that score well enough.
func candidates(output *layoutopt.Tensor, classes int) (found []vision.Detection) {
	v, n := must(layoutopt.ElementsOf[float32](output)), output.Shape[2]
	if n == 6 { // the model has chosen its boxes itself: each row has corners, a score and a class
		for ; len(v) > 0 && v[4] >= minScore; v = v[6:] {
			found = append(found, vision.Detection{Box: vision.Box{X0: v[0], Y0: v[1], X1: v[2], Y1: v[3]}, Score: v[4], Class: int(v[5])})
		}
		return found
	}
	for i, score := range v[4*n:][:classes*n] { // each of n columns has a centre, a size, and a score for each class
		at := i % n
		if score >= minScore {
			found = append(found, vision.Detection{Box: vision.BoxAround(v[at], v[n+at], v[2*n+at], v[3*n+at]), Score: score, Class: i / n})
		}
	}
	return found
}
