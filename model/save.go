package model

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/atomicfile"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model/internal/safetensors"
	"github.com/layoutopt/layoutopt/model/internal/schema"
)

const weightsExtension = ".safetensors"

// WeightsPath returns where Save puts the weights of a model saved at path: net.safetensors for net.yaml.
func WeightsPath(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + weightsExtension
}

// WriteYAML writes the text that Save would, less the name of a weights file.
func WriteYAML(w io.Writer, g *graph.Graph) (err error) {
	defer panics.Catch(&err)
	if w == nil {
		return errors.New("the writer is nil")
	}
	text, err := schema.NewSavedDraft(g)
	if err != nil {
		return err
	}
	return text.Write(w, "")
}

// Save writes g as a YAML model at path, with its plan if it has one, and its weights at WeightsPath(path).
// A file there is replaced only if it was saved for a model at path. Random weights are not saved.
// If it fails or is interrupted, path holds the earlier model or the new one, with its own weights.
func Save(path string, g *graph.Graph) (err error) {
	defer panics.Catch(&err)
	text, err := schema.NewSavedDraft(g)
	if err != nil {
		return inFile(path, err)
	}
	if err := checkSave(path, text.Tensors != nil); err != nil {
		return err
	}
	if text.Tensors == nil {
		return atomicfile.Write(path, func(w io.Writer) error { return text.Write(w, "") })
	}
	s := &saving{path: path, text: text}
	defer s.cleanUp()
	if err := s.prepare(); err != nil {
		return err
	}
	for s.committed < len(s.drafts) {
		if err := s.commitNext(); err != nil {
			return err
		}
	}
	return nil
}

// saving replaces two files, though one rename can replace only one. The new weights first get
// a second name, the bridge. Then three renames each leave a model that matches its weights:
//
//  1. the new model, naming the bridge;
//  2. the new weights, which no model names at that moment;
//  3. the new model, naming those.
//
// Everything is on disk before the first rename, so a full disk changes nothing.
// With no earlier model there is nothing to keep, and the last two are enough.
type saving struct {
	path string
	text *schema.Draft

	bridge    string
	drafts    []*atomicfile.Draft
	committed int
}

// prepare writes the drafts, the last to be committed first.
func (s *saving) prepare() error {
	weightsPath := WeightsPath(s.path)
	writeWeights := func(w io.Writer) error { return safetensors.WriteFor(w, s.text.Tensors, filepath.Base(s.path)) }
	if err := s.draftModel(weightsPath); err != nil {
		return err
	}
	if err := s.draft(weightsPath, writeWeights); err != nil {
		return err
	}
	if _, err := os.Stat(s.path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	s.bridge = atomicfile.Hidden(s.path, weightsExtension)
	if os.Link(s.drafts[0].Aside(), s.bridge) != nil { // not every file system has links
		if err := atomicfile.Write(s.bridge, writeWeights); err != nil {
			return err
		}
	}
	return s.draftModel(s.bridge)
}

func (s *saving) draftModel(weightsPath string) error {
	return s.draft(s.path, func(w io.Writer) error { return s.text.Write(w, filepath.Base(weightsPath)) })
}

func (s *saving) draft(path string, write func(io.Writer) error) error {
	draft, err := atomicfile.NewDraft(path, write)
	if err == nil {
		s.drafts = slices.Insert(s.drafts, 0, draft)
	}
	return err
}

func (s *saving) commitNext() error {
	err := s.drafts[s.committed].Commit()
	if err == nil {
		s.committed++
	}
	return err
}

// cleanUp keeps the bridge only while the model names it. Once the model is saved, it names
// no bridge of an earlier save that was killed, either.
func (s *saving) cleanUp() {
	for _, draft := range s.drafts {
		draft.Discard()
	}
	if s.bridge != "" && (s.committed == 0 || s.committed == len(s.drafts)) {
		_ = os.Remove(s.bridge)
	}
	if s.committed > 0 && s.committed == len(s.drafts) {
		atomicfile.Sweep(s.path, weightsExtension)
	}
}
