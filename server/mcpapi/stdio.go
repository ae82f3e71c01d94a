package mcpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
)

// ServeStdio serves one caller, a message a line, until ctx ends, or in does and
// every request read from it has its answer. It writes only JSON-RPC to out.
func ServeStdio(ctx context.Context, engine *policy.Engine, cfg Config, log *zap.Logger, who auth.Principal, in io.Reader, out io.Writer) error {
	a := &adapter{engine: engine, log: log, split: cfg.Split, caller: func(mcp.Request) auth.Principal { return who }}
	conn := &lines{
		out: out, messages: make(chan jsonrpc.Message), closed: make(chan struct{}),
		unanswered: map[jsonrpc.ID]bool{}, answered: make(chan struct{}, 1),
	}
	go conn.scan(bufio.NewReaderSize(in, cmp.Or(cfg.MaxBodyBytes, defaultMaxBodyBytes)))
	if err := a.newServer(cfg).Run(ctx, conn); err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// lines is the stdio transport. The SDK's own ends the session at the first bad
// line, and drops the answers to requests that were piped in.
type lines struct {
	messages  chan jsonrpc.Message
	closed    chan struct{}
	closeOnce sync.Once
	answered  chan struct{}

	mu         sync.Mutex
	out        io.Writer
	unanswered map[jsonrpc.ID]bool
}

func (l *lines) Connect(context.Context) (mcp.Connection, error) { return l, nil }
func (l *lines) SessionID() string                               { return "" }

func (l *lines) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-l.messages:
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		defer l.expect(response.ID, false)
	}
	return l.write(append(data, '\n'))
}

func (l *lines) write(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.out.Write(line)
	return err
}

// expect records whether a request still waits for its answer, and returns how many do.
func (l *lines) expect(id jsonrpc.ID, waits bool) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if waits {
		l.unanswered[id] = true
	} else if l.unanswered[id] {
		delete(l.unanswered, id)
		select {
		case l.answered <- struct{}{}:
		default:
		}
	}
	return len(l.unanswered)
}

func (l *lines) scan(in *bufio.Reader) {
	defer l.Close()
	for err := error(nil); err == nil; {
		var line []byte
		if line, err = in.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull) {
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = in.ReadSlice('\n')
			}
			_ = l.write(unanswerable(codeRefused, fmt.Sprintf("the message is over the limit of %d bytes", in.Size())))
		} else if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			l.deliver(bytes.Clone(line))
		}
	}
	for l.expect(jsonrpc.ID{}, false) > 0 {
		select {
		case <-l.answered:
		case <-l.closed:
			return
		}
	}
}

func (l *lines) deliver(line []byte) {
	problem := checkMessage(line)
	message, err := jsonrpc.DecodeMessage(line)
	if problem != nil || err != nil {
		problem = cmp.Or(problem, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the line is not a JSON-RPC 2.0 message"})
		_ = l.write(unanswerable(problem.Code, problem.Message)) // If out is gone, the next answer ends the session.
		return
	}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() && request.Method != "subscriptions/listen" {
		l.expect(request.ID, true)
	}
	select {
	case l.messages <- message:
	case <-l.closed:
	}
}
