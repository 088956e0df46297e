package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// Values are checked while flags are parsed, so that a bad one is wrong usage.

// parsedFlag adds a flag whose text parse turns into *value. The usage names the value in back quotes.
func parsedFlag[T any](cmd *cobra.Command, value *T, name, usage string, parse func(string) (T, error)) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*value, err = parse(text)
		return err
	})
	complete(cmd, name, cobra.NoFileCompletions)
}

// choiceFlag adds a flag that takes one of a few words, in any letter case.
func choiceFlag[S ~string](cmd *cobra.Command, value *S, name, usage string, choices ...S) {
	cmd.Flags().Func(name, usage, func(text string) error {
		*value = S(strings.ToLower(text))
		if !slices.Contains(choices, *value) {
			return suggest.Unknown(name, S(text), choices)
		}
		return nil
	})
	complete(cmd, name, oneOf(choices...))
}

// outputFlag adds -o, whose extension says what to write.
func outputFlag(cmd *cobra.Command, path *string, usage string, extensions ...string) {
	cmd.Flags().FuncP("output", "o", usage, func(text string) error {
		*path = text
		if !slices.Contains(extensions, strings.TrimPrefix(extensionOf(text), ".")) {
			return fmt.Errorf("the name says what to write, so end it with one of .%s", strings.Join(extensions, ", ."))
		}
		return nil
	})
	complete(cmd, "output", filesEndingIn(extensions...))
}

func complete(cmd *cobra.Command, flag string, completion cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, completion))
}

func oneOf[S ~string](choices ...S) cobra.CompletionFunc {
	return cobra.FixedCompletions(asStrings(choices), cobra.ShellCompDirectiveNoFileComp)
}

func filesEndingIn(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

func asStrings[S ~string](values []S) []string {
	return lists.Map(values, func(value S) string { return string(value) })
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 {
		return 0, errors.New("want a whole number, 1 or more")
	}
	return int(count), nil
}

// parseShape reads [NAME=]1x3x32x32:640. The last equals sign counts, since a name may hold any other.
func parseShape(text string) (name string, shapes formats.ShapeRange, err error) {
	at := strings.LastIndexByte(text, '=')
	if at == 0 {
		return "", shapes, errors.New("want a name before the equals sign, as in image=1x3x224x224 or seq=128")
	}
	shapes, err = formats.ParseShapeRange(text[at+1:])
	return text[:max(at, 0)], shapes, err
}

// parsePlace splits NAME=FORMAT@DEVICE, of whose last two parts one may be left out.
func parsePlace(text, example string) (name, format string, device graph.Device, err error) {
	at := strings.LastIndexByte(text, '=')
	format, where, placed := strings.Cut(text[at+1:], "@")
	format, device = strings.TrimSpace(format), graph.Device(strings.ToLower(strings.TrimSpace(where)))
	if at < 1 || placed && device == "" || !placed && format == "" {
		return "", "", "", fmt.Errorf("want a name, a format and perhaps a device, as in %s", example)
	}
	return text[:at], format, device, nil
}

func parsePin(text string) (layoutopt.Option, error) {
	node, name, device, err := parsePlace(text, "conv1=NHWC@cuda")
	var format formats.OprFormat
	if err == nil && name != "" && !strings.EqualFold(name, string(formats.Any)) {
		format, err = formats.ParseOprFormat(name)
	}
	return layoutopt.WithPin(node, format, device), err
}

func parsePort(text string) (layoutopt.Option, error) {
	port, name, device, err := parsePlace(text, "image=NHWC@cuda")
	format := formats.Format(strings.ToLower(name))
	if err == nil && format != "" && format != formats.Any {
		format, err = formats.Parse(name)
	}
	return layoutopt.WithPort(port, format, device), err
}

// parseBytes reads a size such as 4096, 512M or 1.5GiB. Units are powers of 1024.
func parseBytes(text string) (int64, error) {
	number, unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I"), 1.0
	for i, prefix := range []string{"K", "M", "G", "T"} {
		if digits, ok := strings.CutSuffix(number, prefix); ok {
			number, unit = digits, math.Pow(1024, float64(i+1))
			break
		}
	}
	count, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	bytes := count * unit
	if err == nil && bytes >= 1 && bytes < 1<<62 {
		return int64(bytes), nil
	}
	return 0, errors.New("want a size, as in 512MiB or 8GiB")
}

// parseNumber reads a finite number, or a fraction such as 1/255.
func parseNumber(text string) (float32, error) {
	above, below, isFraction := strings.Cut(text, "/")
	if !isFraction {
		below = "1"
	}
	numerator, errAbove := strconv.ParseFloat(strings.TrimSpace(above), 64)
	denominator, errBelow := strconv.ParseFloat(strings.TrimSpace(below), 64)
	number := numerator / denominator
	if errAbove == nil && errBelow == nil && math.Abs(number) <= math.MaxFloat32 {
		return float32(number), nil
	}
	return 0, fmt.Errorf("%q is not a number", text)
}

// parseScale refuses 0, which the image options would take for the default.
func parseScale(text string) (float32, error) {
	scale, err := parseNumber(text)
	if err == nil && scale == 0 {
		err = errors.New("a scale cannot be 0")
	}
	return scale, err
}

func parseNumbers(text string) (numbers []float32, err error) {
	for word := range strings.SplitSeq(text, ",") {
		number, err := parseNumber(word)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

func parseTolerance(text string) (float64, error) {
	tolerance, err := strconv.ParseFloat(text, 64)
	if err != nil || !(tolerance > 0) {
		return 0, errors.New("want a number above 0, as in 0.05")
	}
	return tolerance, nil
}
