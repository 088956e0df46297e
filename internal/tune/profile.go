package tune

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"

	"github.com/layoutopt/layoutopt/internal/base/atomicfile"
	"github.com/layoutopt/layoutopt/internal/base/unitext"
)

const (
	formatName    = "layoutopt profile"
	formatVersion = 1
	maxFileBytes  = 256 << 20
	// longest is a bound on any believable time, in microseconds.
	longest = 1e10
)

// profile is the file.
type profile struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Machines is keyed by processor, instruction set, thread count and kernel version.
	Machines map[string]*records `json:"machines"`
}

// records is what has been measured on one machine.
type records struct {
	// Sites holds microseconds, by the digest of a site's signature and then by kernel.
	Sites map[string]map[string]float64 `json:"sites"`
	// Models holds the outcome of each finished tuning, by the digest of the untuned plan.
	Models map[string]outcome `json:"models"`
}

// outcome is what whole runs showed.
type outcome struct {
	// Tuned says that the tuned plan was no slower than the untuned one.
	Tuned bool `json:"tuned"`
	// Scale is the time of a run of the plan that was kept, over the sum of its nodes' costs.
	Scale float64 `json:"scale"`
}

func newRecords() *records {
	return &records{Sites: map[string]map[string]float64{}, Models: map[string]outcome{}}
}

func (r *records) add(site, kernel string, microseconds float64) {
	if r.Sites[site] == nil {
		r.Sites[site] = map[string]float64{}
	}
	r.Sites[site][kernel] = microseconds
}

func (r *records) merge(newer *records) {
	if newer == nil {
		return
	}
	for site, kernels := range newer.Sites {
		for kernel, microseconds := range kernels {
			r.add(site, kernel, microseconds)
		}
	}
	maps.Copy(r.Models, newer.Models)
}

var (
	errDamaged = errors.New("it is damaged")
	errNewer   = errors.New("it is from a newer release")
	errForeign = errors.New("it is some other file, and is left as it is: name a profile, or a file that does not exist yet")
)

// signature tells a profile that no longer parses from another program's file.
var signature = regexp.MustCompile(`^\s*\{\s*"format"\s*:\s*"` + formatName + `"`)

func parseProfile(text []byte) (*profile, error) {
	p := &profile{Format: formatName, Version: formatVersion}
	text = unitext.ToUTF8(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return p, nil
	}
	*p = profile{}
	err := json.Unmarshal(text, p)
	switch {
	case p.Format != formatName && !signature.Match(text):
		return nil, errForeign
	case p.Version > formatVersion:
		return nil, fmt.Errorf("%w: its version is %d, and this one reads %d", errNewer, p.Version, formatVersion)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	case p.Version < 1:
		return nil, fmt.Errorf("%w: it has no version", errDamaged)
	}
	for machine, r := range p.Machines {
		if !r.believable() {
			return nil, fmt.Errorf("%w: the records of %q are not all times", errDamaged, machine)
		}
	}
	return p, nil
}

func (r *records) believable() bool {
	if r == nil {
		return false
	}
	for _, kernels := range r.Sites {
		for _, microseconds := range kernels {
			if microseconds < 0 || microseconds > longest {
				return false
			}
		}
	}
	for _, o := range r.Models {
		if o.Scale < 1e-4 || o.Scale > 1e4 {
			return false
		}
	}
	return true
}

// store is one machine's part of a profile on disk.
type store struct {
	path, machine string
	log           *slog.Logger
}

func defaultPath() (string, error) {
	folder, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for the profile (name a file instead): %w", err)
	}
	return filepath.Join(folder, "layoutopt", "profile.json"), nil
}

// isDefault reports whether the file is the one in our own cache folder, which is ours whatever it holds.
func (s store) isDefault() bool {
	path, err := defaultPath()
	return err == nil && path == s.path
}

func (s store) read() (*profile, error) {
	file, err := os.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return parseProfile(nil)
	} else if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("profile %s: it is over the limit of %d MiB", s.path, maxFileBytes>>20)
	}
	p, err := parseProfile(text)
	if errors.Is(err, errForeign) && s.isDefault() {
		err = errDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", s.path, err)
	}
	return p, nil
}

// load returns the machine's records. It needs no lock, since the file is only ever replaced whole.
func (s store) load() (*records, error) {
	p, err := s.read()
	if errors.Is(err, errDamaged) {
		return newRecords(), s.save(newRecords())
	} else if err != nil {
		return nil, err
	}
	r := newRecords()
	r.merge(p.Machines[s.machine])
	return r, nil
}

// save adds records to whatever the file holds by now. A damaged file is set aside first.
func (s store) save(r *records) (err error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o750); err != nil {
		return err
	}
	lock := flock.New(s.path + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking profile %s: %w", s.path, err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	p, err := s.read()
	if errors.Is(err, errDamaged) {
		p, err = s.setAside(err)
	}
	if err != nil {
		return err
	}
	merged := newRecords()
	merged.merge(p.Machines[s.machine])
	merged.merge(r)
	if p.Machines == nil {
		p.Machines = map[string]*records{}
	}
	p.Machines[s.machine] = merged
	return atomicfile.Write(s.path, func(w io.Writer) error { return json.NewEncoder(w).Encode(p) })
}

func (s store) setAside(cause error) (*profile, error) {
	aside := s.path + ".damaged"
	for i := 2; exists(aside); i++ {
		aside = fmt.Sprintf("%s.damaged.%d", s.path, i)
	}
	if err := os.Rename(s.path, aside); err != nil {
		return nil, errors.Join(cause, err)
	}
	s.log.Warn(fmt.Sprintf("%v; it is now %s, and a new one takes its place", cause, aside))
	return parseProfile(nil)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
