// Package layoutopt runs convolutional networks. It reads an ONNX or YAML model, chooses the
// memory layout and the kernel of every operator, and generates machine code for that plan.
//
//	m, err := layoutopt.Load("yunet.onnx")
//	p, err := layoutopt.Compile(ctx, m) // once for each input size
//	defer p.Close()
//	outputs, err := p.Run(ctx, layoutopt.TensorOf(pixels, 1, 3, 320, 320))
//
// It needs no cgo. To run on a GPU, import dispatch/cuda or dispatch/opencl as well. To use the
// layout pass with operators and costs of your own, see package gopt.
//
// Nothing here exits, notices go to log/slog, and bad input is an error of one line, never a panic.
package layoutopt

import (
	"io/fs"

	"github.com/layoutopt/layoutopt/model"
)

// Model is a parsed model file, whose inputs may still have open dimensions.
type Model = model.Model

// Load reads an ONNX or a YAML model. The files that hold its weights must lie within its folder.
func Load(path string) (*Model, error) { return model.Open(path) }

// LoadFS is Load within a file system, such as an embed.FS.
func LoadFS(fsys fs.FS, name string) (*Model, error) { return model.OpenFS(fsys, name) }

// LoadBytes reads a model that names no other file. It does not keep data.
func LoadBytes(data []byte) (*Model, error) { return model.Parse(data) }
