package solver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/unitext"
)

const maxFileSize = 1 << 30

// ReadProblem reads a problem of up to 1 GiB in the form that
// [Problem.WriteJSON] writes, and checks that it is well formed. Tensors and
// nodes keep their order. Labels are numbered as they first appear, in
// relayouts and then in choices.
func ReadProblem(r io.Reader) (_ *Problem, err error) {
	defer panics.Catch(&err)
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, errors.New("the problem is larger than 1 GiB")
	}
	f := file{data: unitext.ToUTF8(data)}
	if err := f.decode(); err != nil {
		return nil, f.locate(err)
	}
	p, err := f.resolve()
	if err != nil {
		return nil, err
	}
	if _, err := compile(p); err != nil {
		return nil, err
	}
	return p, nil
}

// A file is a problem whose names are not yet resolved.
type file struct {
	data     []byte
	decoder  *json.Decoder
	tensors  []tensorRecord
	nodes    []nodeRecord
	maxBytes *count
}

// decode takes the records one at a time, so that an error can say which.
func (f *file) decode() error {
	f.decoder = json.NewDecoder(bytes.NewReader(f.data))
	f.decoder.DisallowUnknownFields()
	if err := f.expect('{', "an object"); err != nil {
		return err
	}
	seen := make(map[json.Token]bool)
	for f.decoder.More() {
		start := f.decoder.InputOffset()
		key, err := f.decoder.Token()
		if err != nil {
			return err
		}
		if seen[key] {
			return fmt.Errorf("key %q appears twice", key)
		}
		seen[key] = true
		switch key {
		case "version":
			err = f.decodeVersion()
		case "max_bytes":
			err = f.decodeMaxBytes()
		case "tensors":
			f.tensors, err = decodeList[tensorRecord](f, "tensor", "name", "relayouts", "from", "to", "cost")
		case "nodes":
			f.nodes, err = decodeList[nodeRecord](f, "node", "name", "inputs", "outputs", "choices", "cost", "bytes")
		default:
			err = f.unknownKey(fmt.Sprint(key), start, "version", "max_bytes", "tensors", "nodes")
		}
		if err != nil {
			return err
		}
	}
	if err := f.expect('}', "the end of the object"); err != nil {
		return err
	}
	if _, err := f.decoder.Token(); err != io.EOF {
		return errors.New("text after the problem")
	}
	for _, key := range []string{"tensors", "nodes"} {
		if !seen[key] {
			return fmt.Errorf("missing key %q", key)
		}
	}
	return nil
}

func (f *file) expect(delimiter json.Delim, what string) error {
	token, err := f.decoder.Token()
	if err == nil && token != delimiter {
		return fmt.Errorf("expected %s", what)
	}
	return err
}

func (f *file) decodeVersion() error {
	var version number
	if err := f.decoder.Decode(&version); err != nil {
		return fmt.Errorf("version: %w", reword(err))
	}
	if version != fileVersion {
		return fmt.Errorf("version %v is not supported, only %d", version, fileVersion)
	}
	return nil
}

func (f *file) decodeMaxBytes() error {
	if err := f.decoder.Decode(&f.maxBytes); err != nil {
		return fmt.Errorf("max_bytes: %w", reword(err))
	}
	return nil
}

// decodeList reads records of one kind, within which those keys occur.
func decodeList[T interface{ name() string }](f *file, kind string, keys ...string) (list []T, err error) {
	if err := f.expect('[', "a list of "+kind+"s"); err != nil {
		return nil, err
	}
	for f.decoder.More() {
		var record T
		start := f.decoder.InputOffset()
		if err := f.decoder.Decode(&record); err != nil {
			if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
				err = f.unknownKey(strings.Trim(key, `"`), start, keys...)
			}
			return nil, fmt.Errorf("%s: %w", describe(kind, len(list), record.name()), reword(err))
		}
		list = append(list, record)
	}
	return list, f.expect(']', "the end of the list")
}

// unknownKey gives the line of a key that was met after an offset, and the nearest known one.
func (f *file) unknownKey(key string, after int64, known ...string) error {
	at := int(after) + max(bytes.Index(f.data[after:], []byte(`"`+key+`"`)), 0)
	return fmt.Errorf("line %d: %w", f.lineAt(at), suggest.Unknown("key", key, known))
}

func (f *file) lineAt(offset int) int { return 1 + bytes.Count(f.data[:offset], []byte("\n")) }

// reword puts an error of package json in the file's terms, not Go's.
func reword(err error) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if e.Field == "" {
			return fmt.Errorf("unexpected %s", e.Value)
		}
		return fmt.Errorf("unexpected %s in %s", e.Value, e.Field)
	}
	return err
}

// locate gives the line and column of a syntax error.
func (f *file) locate(err error) error {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	if !malformed && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	// A Decoder's offsets leave out what Token has read, so scan again.
	e, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(f.data, new(struct{})))
	if !ok {
		return err
	}
	before := f.data[:max(e.Offset-1, 0)]
	line, column := f.lineAt(len(before)), len(before)-bytes.LastIndexByte(before, '\n')
	return fmt.Errorf("line %d, column %d: %w", line, column, e)
}
