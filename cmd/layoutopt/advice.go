package main

import (
	"errors"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/lists"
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
		setting = suggest.Outputs(lists.Map(unsupported.Cut, func(out model.Output) string { return out.Name }))
	}
	return strings.Replace(err.Error(), setting.Option, words.Printable(setting.Flag), 1)
}
