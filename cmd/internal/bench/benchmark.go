package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"
	"github.com/tidwall/gjson"
)

// A finding is one line of the report: a ratio for each round, and its target.
type finding struct {
	measure, figures string
	ratios           []float64
	atLeast, atMost  float64
}

func (f finding) String() string {
	ratio, target, verdict := median(f.ratios), fmt.Sprint("at least ", f.atLeast), "met"
	if f.atMost > 0 {
		target = fmt.Sprint("at most ", f.atMost)
	}
	if ratio < f.atLeast || f.atMost > 0 && ratio > f.atMost {
		verdict = "MISSED"
	}
	spread := ""
	if len(f.ratios) > 1 {
		spread = fmt.Sprintf(" (%.2f-%.2f)", slices.Min(f.ratios), slices.Max(f.ratios))
	}
	return fmt.Sprintf("%s\t%s\t%.2f%s\t%s\t%s", f.measure, f.figures, ratio, spread, target, verdict)
}

// benchmark fails at a wrong answer, never at a missed target.
func benchmark(ctx context.Context, l *lab) error {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if load, err := proc.LoadAvg(); err == nil {
			fmt.Printf("%s, %d cores, load %.2f, %d rounds of %s\n\n", runtime.Version(), runtime.NumCPU(), load.Load1, *rounds, *roundTime)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "MEASURE\tFIGURES\tRATIO (RANGE)\tTARGET\tVERDICT")
	for _, measure := range []func(context.Context, *lab) ([]finding, error){underLoad, atStart, asRowsGrow} {
		findings, err := measure(ctx, l)
		if err = errors.Join(ctx.Err(), err); err != nil {
			return err
		}
		for _, f := range findings {
			fmt.Fprintln(table, f)
		}
	}
	return nil
}

func underLoad(ctx context.Context, l *lab) ([]finding, error) {
	arcane := newCanned(50)
	defer arcane.Close()
	floor, floorErr := l.serve(ctx, "floor", "")
	daemon, daemonErr := l.serve(ctx, "rarcane", arcane.URL)
	signedIn, jwt, err := l.serveWithOAuth(ctx, arcane.URL)
	if err := errors.Join(floorErr, daemonErr, err); err != nil {
		return nil, err
	}
	base := &load{server: floor, token: l.token, connections: connections, call: smallCall}
	withBearer := &load{server: daemon, token: l.token, connections: connections, call: smallCall}
	withJWT := &load{server: signedIn, token: jwt, connections: connections, call: smallCall}
	listing := &load{server: daemon, token: l.token, connections: connections, call: listCall, total: 50}
	if err := interleave(ctx, withBearer, base, listing, withJWT); err != nil {
		return nil, err
	}
	if asked := arcane.lists.Load(); asked != listing.calls {
		return nil, fmt.Errorf("%d lists reached Arcane as %d requests", listing.calls, asked)
	}

	beside := func(measure string, own *load, target float64) finding {
		figures := fmt.Sprintf("%.0f/s at %.0f µs of CPU; floor %.0f/s at %.0f µs", median(own.rates), median(own.costs)*1e6, median(base.rates), median(base.costs)*1e6)
		return finding{measure: measure, figures: figures, ratios: ratios(own.rates, base.rates), atLeast: target}
	}
	peak, err := daemon.peakMemory()
	floorPeak, floorErr := floor.peakMemory()
	return []finding{
		beside("small call, bearer token", withBearer, 0.6),
		beside("small call, JWT", withJWT, 0.6),
		beside(fmt.Sprintf("container.list, 50 rows in %d kB", arcane.size/1000), listing, 0.25),
		{measure: "peak memory", figures: fmt.Sprintf("%.1f MiB; floor %.1f MiB", peak, floorPeak), ratios: []float64{peak / floorPeak}, atMost: 2.5},
	}, errors.Join(err, floorErr)
}

func atStart(ctx context.Context, l *lab) ([]finding, error) {
	arcane := newCanned(50)
	defer arcane.Close()
	var own, floor []float64
	for range 5 * *rounds {
		base, floorErr := firstResult(ctx, l, "floor", "", 0)
		took, err := firstResult(ctx, l, "rarcane", arcane.URL, 50)
		if err := errors.Join(floorErr, err); err != nil {
			return nil, err
		}
		own, floor = append(own, took.Seconds()*1000), append(floor, base.Seconds()*1000)
	}
	figures := fmt.Sprintf("%.1f ms; floor %.1f ms", median(own), median(floor))
	return []finding{{measure: "start to first list over stdio", figures: figures, ratios: ratios(own, floor), atMost: 4}}, nil
}

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// firstResult times a program from its start to the answer to its first call.
func firstResult(ctx context.Context, l *lab, program, arcaneURL string, total int) (took time.Duration, err error) {
	command, err := l.command(ctx, program, "mcp", arcaneURL)
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(err, inErr, outErr); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := command.Start(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, in.Close(), command.Wait()) }()
	if _, err := io.WriteString(in, initialize+"\n"+initialized+"\n"+listCall(0)+"\n"); err != nil {
		return 0, err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if gjson.GetBytes(lines.Bytes(), "id").Int() == 1 {
			return time.Since(start), checkList(lines.Bytes(), total)
		}
	}
	return 0, fmt.Errorf("%s gave no result", program)
}

// asRowsGrow lists ten times the containers, one call at a time. Memory is what
// the lists add to the peak of a daemon that has just started.
func asRowsGrow(ctx context.Context, l *lab) ([]finding, error) {
	var loads []*load
	var idle []float64
	for _, rows := range []int{500, 5000} {
		arcane := newCanned(rows)
		defer arcane.Close()
		daemon, err := l.serve(ctx, "rarcane", arcane.URL)
		if err != nil {
			return nil, err
		}
		peak, err := daemon.peakMemory()
		if err != nil {
			return nil, err
		}
		loads, idle = append(loads, &load{server: daemon, token: l.token, connections: 1, call: listCall, total: rows}), append(idle, peak)
	}
	few, many := loads[0], loads[1]
	if err := interleave(ctx, few, many); err != nil {
		return nil, err
	}
	fewPeak, fewErr := few.server.peakMemory()
	manyPeak, manyErr := many.server.peakMemory()
	fewAdded, manyAdded := fewPeak-idle[0], manyPeak-idle[1]
	return []finding{
		{measure: "5,000 rows to 500, time", figures: fmt.Sprintf("%.1f ms; %.1f ms", 1000/median(many.rates), 1000/median(few.rates)), ratios: ratios(few.rates, many.rates), atMost: 10},
		{measure: "5,000 rows to 500, memory added", figures: fmt.Sprintf("%.1f MiB; %.1f MiB", manyAdded, fewAdded), ratios: []float64{manyAdded / fewAdded}, atMost: 10},
	}, errors.Join(fewErr, manyErr)
}
