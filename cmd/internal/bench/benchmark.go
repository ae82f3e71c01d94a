package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"

	"github.com/prometheus/procfs"
)

// A finding is one line of the report: a ratio for each round, and its target.
type finding struct {
	measure, figures string
	ratios           []float64
	atLeast, atMost  float64
}

func (f finding) String() string {
	ratio, target := median(f.ratios), fmt.Sprint("at least ", f.atLeast)
	if f.atMost > 0 {
		target = fmt.Sprint("at most ", f.atMost)
	}
	spread := ""
	if len(f.ratios) > 1 {
		spread = fmt.Sprintf(" (%.2f-%.2f)", slices.Min(f.ratios), slices.Max(f.ratios))
	}
	return fmt.Sprintf("%s\t%s\t%.2f%s\t%s\t%s", f.measure, f.figures, ratio, spread, target, verdict(ratio >= f.atLeast && (f.atMost == 0 || ratio <= f.atMost)))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func printConditions() {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if load, err := proc.LoadAvg(); err == nil {
			fmt.Printf("%s, %d cores, load %.2f\n\n", runtime.Version(), runtime.NumCPU(), load.Load1)
		}
	}
}

// benchmark fails at a wrong answer, never at a missed target.
func benchmark(ctx context.Context, l *lab) error {
	printConditions()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "MEASURE\tFIGURES\tRATIO (RANGE)\tTARGET\tVERDICT")
	for _, measure := range []func(context.Context, *lab) ([]finding, error){overStdio, underLoad, asRowsGrow} {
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
	listFloor, listFloorErr := l.serve(ctx, "floor", arcane.URL)
	daemon, daemonErr := l.serve(ctx, "rarcane", arcane.URL)
	signedIn, jwt, err := l.serveWithOAuth(ctx, arcane.URL)
	if err := errors.Join(floorErr, listFloorErr, daemonErr, err); err != nil {
		return nil, err
	}
	base := &load{server: floor, token: l.token, connections: connections, call: smallCall}
	withBearer := &load{server: daemon, token: l.token, connections: connections, call: smallCall}
	withJWT := &load{server: signedIn, token: jwt, connections: connections, call: smallCall}
	listing := &load{server: daemon, token: l.token, connections: connections, call: listCall, total: 50}
	baseListing := &load{server: listFloor, token: l.token, connections: connections, call: listCall, total: 50}
	if err := interleave(ctx, withBearer, base, withJWT, listing, baseListing); err != nil {
		return nil, err
	}
	if asked := arcane.lists.Load(); asked != listing.calls+baseListing.calls {
		return nil, fmt.Errorf("%d lists reached Arcane as %d requests", listing.calls+baseListing.calls, asked)
	}

	beside := func(measure string, own, base *load) finding {
		figures := fmt.Sprintf("%.0f/s at %.0f µs of CPU; floor %.0f/s at %.0f µs", median(own.rates), median(own.costs)*1e6, median(base.rates), median(base.costs)*1e6)
		return finding{measure: measure, figures: figures, ratios: ratios(own.rates, base.rates), atLeast: 0.6}
	}
	peak, err := daemon.peakMemory()
	floorPeak, floorErr := floor.peakMemory()
	return []finding{
		beside("small call, bearer token", withBearer, base),
		beside("small call, JWT", withJWT, base),
		beside(fmt.Sprintf("container.list, 50 rows in %d kB", arcane.size/1000), listing, baseListing),
		{measure: "peak memory", figures: fmt.Sprintf("%.1f MiB; floor %.1f MiB", peak, floorPeak), ratios: []float64{peak / floorPeak}, atMost: 2.5},
	}, errors.Join(err, floorErr)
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
