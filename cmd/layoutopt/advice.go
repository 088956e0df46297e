package main

import (
	"errors"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/model"
)

// withFlags returns err's text, with a flag where the library names an option.
func withFlags(err error) string {
	var setting suggest.Setting
	if advice, ok := errors.AsType[*suggest.AdviceError](err); ok {
		setting = advice.Setting
	} else if unsupported, ok := errors.AsType[*model.UnsupportedError](err); ok {
		var names []string
		for _, out := range unsupported.Cut {
			names = append(names, out.Name)
		}
		setting = suggest.Outputs(names)
	}
	return strings.Replace(err.Error(), setting.Option, words.Printable(setting.Flag), 1)
}
