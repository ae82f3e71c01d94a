package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

const (
	maxMiB = 128
	// refusalTime is how soon an input that is past a limit must be turned away.
	refusalTime = time.Second
)

// A trial is an input that costs a daemon dearly.
type trial struct {
	// input describes it, with a %d for its size.
	input string
	size  int
	// refused marks an input past a limit. Any other is also tried at a tenth of its size.
	refused bool
	prepare preparation
}

// A preparation sets Arcane up for an input of some size, and returns what is measured.
type (
	preparation func(sim *arcanetest.Server, size int) calls
	calls       func(context.Context, caller) error
)

// A cost is what a trial's calls took of a fresh daemon. Memory is in MiB.
type cost struct {
	time, cpu   time.Duration
	peak, added float64
}

// limits fails at a wrong answer and at a daemon that passes maxMiB. Time depends on
// the machine, so a miss there is only reported.
func limits(ctx context.Context, l *lab, only string) error {
	printConditions()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "INPUT\tANSWER\tTIME\tCPU\tPEAK MiB\tTIMES A TENTH: CPU, MEMORY\tVERDICT")
	var faults []error
	for _, t := range trials() {
		input := fmt.Sprintf(t.input, t.size)
		if !strings.Contains(input, only) {
			continue
		}
		whole, err := t.measure(ctx, l, t.size)
		answer, growth, met := "refused", "", whole.time <= refusalTime
		if !t.refused && err == nil {
			var tenth cost
			tenth, err = t.measure(ctx, l, t.size/10)
			cpu, memory := whole.cpu.Seconds()/tenth.cpu.Seconds(), whole.added/tenth.added
			answer, growth, met = "given", fmt.Sprintf("%.1f, %.1f", cpu, memory), cpu <= 10 && memory <= 10
		}
		if err == nil && whole.peak > maxMiB {
			err = fmt.Errorf("the daemon took %.0f MiB", whole.peak)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", input, err))
		}
		fmt.Fprintf(table, "%s\t%s\t%.2f s\t%.2f s\t%.0f\t%s\t%s\n", input, answer, whole.time.Seconds(), whole.cpu.Seconds(), whole.peak, growth, verdict(met && err == nil))
	}
	return errors.Join(faults...)
}

func (t trial) measure(ctx context.Context, l *lab, size int) (cost, error) {
	sim := arcanetest.New(arcanetest.V120)
	arcane := httptest.NewServer(sim)
	defer arcane.Close()
	defer sim.Close()
	makeCalls := t.prepare(sim, size)
	daemon, err := l.serve(ctx, "rarcane", arcane.URL)
	if err != nil {
		return cost{}, err
	}
	defer daemon.stop()

	idle, memoryErr := daemon.peakMemory()
	before, err := processorTime(daemon.PID)
	start := time.Now()
	if err := errors.Join(memoryErr, err, makeCalls(ctx, caller{"http://" + daemon.addr + "/mcp", l.token, new(atomic.Int64)})); err != nil {
		return cost{}, err
	}
	took := time.Since(start)
	after, err := processorTime(daemon.PID)
	peak, memoryErr := daemon.peakMemory()
	return cost{took, after - before, peak, peak - idle}, errors.Join(err, memoryErr)
}
