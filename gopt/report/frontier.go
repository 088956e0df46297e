package report

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

func size(bytes int64) string { return words.Bytes(float64(bytes)) }

func frontierOf(ctx context.Context, w io.Writer, r *gopt.Result) ([]gopt.Tradeoff, error) {
	if err := check(w, r); err != nil {
		return nil, err
	}
	return r.Frontier(ctx)
}

// Frontier writes [gopt.Result.Frontier] as a table.
func Frontier(ctx context.Context, w io.Writer, r *gopt.Result) (err error) {
	defer panics.Catch(&err)
	plans, err := frontierOf(ctx, w, r)
	if err != nil {
		return err
	}
	t := &table{}
	t.add("MEMORY", "WEIGHTS", "ARENA", "TIME", "SLOWER")
	for _, p := range plans {
		t.add(size(p.Memory.Total()), size(p.Memory.Weights), size(p.Memory.Arena), unitOf(r.Graph)(p.Cost), share(p.Cost-plans[0].Cost, plans[0].Cost))
	}
	_, err = fmt.Fprintf(w, "%s: time against memory\n\n%s", title(r), t)
	return err
}

type memoryRecord struct {
	Total   int64 `json:"memory_bytes"`
	Weights int64 `json:"weight_bytes"`
	Arena   int64 `json:"arena_bytes"`
}

func memoryRecordOf(m gopt.Memory) memoryRecord { return memoryRecord{m.Total(), m.Weights, m.Arena} }

type tradeoffRecord struct {
	Cost float64 `json:"cost_us"`
	memoryRecord
}

// FrontierJSON writes what [JSON] does, with [gopt.Result.Frontier] as "frontier".
func FrontierJSON(ctx context.Context, w io.Writer, r *gopt.Result) (err error) {
	defer panics.Catch(&err)
	plans, err := frontierOf(ctx, w, r)
	if err != nil {
		return err
	}
	record := wholeRecordOf(r)
	record.Frontier = lists.Map(plans, func(p gopt.Tradeoff) tradeoffRecord { return tradeoffRecord{p.Cost, memoryRecordOf(p.Memory)} })
	return writeJSON(w, record)
}

func writeJSON(w io.Writer, record planRecord) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(record)
}

// plot is the frontier with memory across and time up, in a box of 1000 by 200.
type plot struct {
	Path                    string
	Points                  []point
	Least, Most, Fast, Slow string
}

type point struct {
	X, Y   int
	Tip    string
	Chosen bool
}

// plotOf returns nil if there is nothing to trade.
func plotOf(r *gopt.Result, plans []gopt.Tradeoff) *plot {
	if len(plans) < 2 {
		return nil
	}
	const left, width, bottom, height = 80, 900, 170, 150
	amount, own := unitOf(r.Graph), gopt.Tradeoff{Cost: r.Cost, Memory: r.Memory()}
	fast, slow := min(plans[0].Cost, own.Cost), max(plans[len(plans)-1].Cost, own.Cost)
	least, most := min(plans[len(plans)-1].Memory.Total(), own.Memory.Total()), max(plans[0].Memory.Total(), own.Memory.Total())
	p := &plot{Least: size(least), Most: size(most), Fast: amount(fast), Slow: amount(slow)}
	var corners []string
	for i, t := range append(plans, own) {
		x, y := percent(float64(t.Memory.Total()-least), float64(most-least)), percent(t.Cost-fast, slow-fast)
		at := point{left + int(x*width/100), bottom - int(y*height/100), size(t.Memory.Total()) + ", " + amount(t.Cost), i == len(plans)}
		p.Points, corners = append(p.Points, at), append(corners, fmt.Sprint(at.X, " ", at.Y))
	}
	p.Path = "M" + strings.Join(corners[:len(plans)], "L")
	return p
}
