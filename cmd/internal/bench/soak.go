package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

const (
	soakCallers = 8
	soakSamples = 200
	sessionIdle = 5 * time.Second
	// allowedGrowth is how much more the last quarter may hold than the second. The first warms up.
	allowedGrowth = 1.1
)

// A gauge is one of the daemon's own metrics, over the soak.
type gauge struct {
	metric, label string
	unit          float64
	samples       []float64
}

func (g *gauge) read(page string) (float64, error) {
	found := regexp.MustCompile(`(?m)^` + g.metric + ` (\S+)$`).FindStringSubmatch(page)
	if found == nil {
		return 0, fmt.Errorf("/metrics has no %s", g.metric)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	return value / g.unit, err
}

func (g *gauge) quarter(n int) float64 {
	return median(g.samples[n*len(g.samples)/4 : (n+1)*len(g.samples)/4])
}

// soak fails at a wrong answer, at memory that grows, and at goroutines or files
// that outlast the load.
func soak(ctx context.Context, l *lab, length time.Duration) error {
	sim := arcanetest.New(arcanetest.V120)
	addFaults(sim)
	arcane := httptest.NewServer(sim)
	defer arcane.Close()
	defer sim.Close()
	daemon, err := l.serve(ctx, "rarcane", arcane.URL, "RARCANE_MCP_SESSION_IDLE="+sessionIdle.String())
	if err != nil {
		return err
	}
	resident, heap := &gauge{"process_resident_memory_bytes", "resident MiB", mebibyte, nil}, &gauge{"go_memstats_next_gc_bytes", "heap goal MiB", mebibyte, nil}
	goroutines, files := &gauge{"go_goroutines", "goroutines", 1, nil}, &gauge{"process_open_fds", "open files", 1, nil}
	gauges := []*gauge{resident, heap, goroutines, files}
	sample := func(ctx context.Context, after time.Duration) error {
		select {
		case <-time.After(after):
		case <-ctx.Done():
		}
		page, _, err := caller{url: "http://" + daemon.addr + "/metrics", token: l.token}.send(ctx, http.MethodGet, "", "")
		for _, g := range gauges {
			value, readErr := g.read(page)
			g.samples, err = append(g.samples, value), cmp.Or(err, readErr)
		}
		return err
	}
	if err := sample(ctx, 0); err != nil {
		return err
	}

	var calls atomic.Int64
	var over atomic.Bool
	work, working := errgroup.WithContext(ctx)
	for i := range soakCallers {
		work.Go(func() error {
			return caller{"http://" + daemon.addr + "/mcp", l.token, &calls}.run(working, stepsFor(i), func() bool { return !over.Load() })
		})
	}
	work.Go(func() (err error) {
		defer over.Store(true)
		for n := 0; n < soakSamples && err == nil; n++ {
			err = sample(working, length/soakSamples)
		}
		return err
	})
	if err := work.Wait(); err != nil {
		return err
	}
	http.DefaultClient.CloseIdleConnections()
	arcane.CloseClientConnections()
	if err := sample(ctx, 2*sessionIdle); err != nil {
		return err
	}

	fmt.Printf("%d calls from %d callers in %s, each with the expected answer\n\n", calls.Load(), soakCallers, length)
	fmt.Printf("%-14s %7s %7s %7s %7s %7s %7s\n", "", "before", "1st", "2nd", "3rd", "4th", "after")
	var faults []error
	for _, g := range gauges {
		before, after := g.samples[0], g.samples[len(g.samples)-1]
		fmt.Printf("%-14s %7.1f %7.1f %7.1f %7.1f %7.1f %7.1f\n", g.label, before, g.quarter(0), g.quarter(1), g.quarter(2), g.quarter(3), after)
		if isMemory := g.unit == mebibyte; isMemory && g.quarter(3) > allowedGrowth*g.quarter(1) || !isMemory && after > before {
			faults = append(faults, fmt.Errorf("not flat: %s", g.label))
		}
	}
	return errors.Join(faults...)
}
