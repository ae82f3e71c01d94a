package logs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

// Route asks for batches, without which Arcane drops a socket that has more than 256 lines to send.
var Route = op.OnHost("GET", "/ws/containers/{id}/logs?follow=false&format=json&batched=true&timestamps=true&tail={tail}&since={since}")

// Arcane neither marks the end of a log nor closes the socket, so silence is the
// end. It sends 50 lines at once, and what is left over within 400 ms.
const (
	fullBatch         = 50
	firstLinePatience = 2 * time.Second
	afterFullBatch    = 700 * time.Millisecond
	afterShortBatch   = 200 * time.Millisecond
)

type Line struct {
	Seq   int       `json:"seq"`
	Level string    `json:"level"`
	Text  string    `json:"message"`
	At    time.Time `json:"timestamp"`

	service string
}

func (l Line) compare(other Line) int { return l.At.Compare(other.At) }

// Read returns at most the last count lines of a container, in time order, plain and masked.
func Read(ctx context.Context, s *op.Session, c inventory.Container, masker *mask.Masker, count int, since string) ([]Line, error) {
	socket, err := s.Arcane.Dial(ctx, Route.At(s.Env.ID, c.ID, strconv.Itoa(count), since))
	if err != nil {
		return nil, err
	}
	defer socket.Close()

	var lines []Line
	for patience := firstLinePatience; len(lines) < count; {
		frame, err := NextWithin(ctx, socket, patience)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		batch, err := decodeLogFrame(frame)
		if err != nil {
			return nil, err
		}
		if lines, patience = append(lines, batch...), afterShortBatch; len(batch) >= fullBatch {
			patience = afterFullBatch
		}
	}
	if n := len(lines); n > 0 && lines[n-1].Seq > n {
		return nil, arcane.Errorf(arcane.UpstreamError, "Arcane dropped %d lines of the log", lines[n-1].Seq-n).WithHint("Call again, with a smaller params.tail or a later params.since.")
	}

	// Escapes go first, so that none can split a secret.
	for i := range lines {
		lines[i].Text, lines[i].service = inventory.PlainText(lines[i].Text), c.Labels.Service
	}
	if masker != nil {
		hideKeyBodies(lines)
	}
	for i := range lines {
		lines[i].Text = masker.Text(lines[i].Text)
	}
	slices.SortStableFunc(lines, Line.compare)
	return lines, nil
}

// NextWithin returns io.EOF when the socket has ended or stays silent.
func NextWithin(ctx context.Context, socket *arcane.Socket, patience time.Duration) ([]byte, error) {
	listening, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	frame, err := socket.Next(listening)
	switch {
	case ctx.Err() != nil:
		return nil, arcane.Errorf(arcane.ConnectionFailed, "the call ended before Arcane had answered").WithHint("Call again.")
	case errors.Is(err, context.DeadlineExceeded):
		return nil, io.EOF
	}
	return frame, err
}

// decodeLogFrame reads a batch of lines, or the single line that reports a failure.
func decodeLogFrame(frame []byte) ([]Line, error) {
	if bytes.HasPrefix(frame, []byte("{")) {
		frame = slices.Concat([]byte("["), frame, []byte("]"))
	}
	var batch []Line
	if json.Unmarshal(frame, &batch, jsontext.AllowInvalidUTF8(true)) != nil {
		return nil, arcane.Errorf(arcane.UpstreamError, "Arcane's log stream is not the JSON that was asked for").WithHint("Call status: this Arcane may be newer than rarcane knows.")
	}
	if i := slices.IndexFunc(batch, func(l Line) bool { return l.Level == "error" }); i >= 0 {
		return nil, arcane.Failure(batch[i].Text)
	}
	return batch, nil
}
