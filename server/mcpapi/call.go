package mcpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/policy"
)

// firstStateless is the first protocol version without sessions, in which a
// question is a result and its answer a second call.
const firstStateless = "2026-07-28"

// confirmKey names both the question and its one field.
const confirmKey = "confirm"

var answerSchema = json.RawMessage(`{"type":"object","properties":{"confirm":{"type":"string","title":"Type yes to go ahead"}},"required":["confirm"]}`)

// handler never returns a JSON-RPC error: two in a row make a gateway hide the tool.
func (a *adapter) handler(class catalog.Class) mcp.ToolHandler {
	return func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		start, who := time.Now(), a.caller(req)
		call, _ := policy.ParseCall(req.Params.Arguments) // The engine counts and returns the error.
		call.Tool, call.CanAsk, call.Progress = class, canAsk(req), progress(ctx, req)
		if state := req.Params.RequestState; state != "" || len(req.Params.InputResponses) > 0 {
			reply, _ := req.Params.InputResponses[confirmKey].(*mcp.ElicitResult)
			call.Answer = answer(state, reply)
		}

		result, err := a.engine.Call(ctx, who, call)
		question, asks := errors.AsType[*policy.Question](err)
		if !asks {
			return toolResult(result, err), nil
		}
		form := &mcp.ElicitParams{Mode: "form", Message: question.Message, RequestedSchema: answerSchema}
		if req.ProtocolVersion() >= firstStateless {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{confirmKey: form}, RequestState: question.State}, nil
		}

		// The SDK could ask for us, but would wait for ever and turn a failure into a JSON-RPC error.
		asking, cancel := context.WithDeadline(ctx, start.Add(cmp.Or(a.engine.Wait(), time.Minute)))
		defer cancel()
		defer context.AfterFunc(a.listening, cancel)()
		reply, err := req.Session.Elicit(asking, form)
		if err != nil {
			return toolResult(nil, question.Refusal), nil
		}
		call.Answer, call.Spent = answer(question.State, reply), time.Since(start)
		return toolResult(a.engine.Call(ctx, who, call)), nil
	}
}

// canAsk reports whether the client says that it can show a form.
func canAsk(req *mcp.CallToolRequest) bool {
	can := req.ClientCapabilities()
	return can != nil && can.Elicitation != nil && (can.Elicitation.Form != nil || can.Elicitation.URL == nil)
}

func answer(state string, reply *mcp.ElicitResult) *policy.Answer {
	out := &policy.Answer{State: state}
	if reply != nil {
		out.Accepted = reply.Action == "accept"
		out.Text, _ = reply.Content[confirmKey].(string)
	}
	return out
}

// progress returns what sends progress notifications, or nil if none were asked for.
func progress(ctx context.Context, req *mcp.CallToolRequest) func(string) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return nil
	}
	sent := 0.0
	return func(line string) {
		sent++
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: line}) // Progress is a courtesy.
	}
}

// toolResult is one text block and nothing else: some clients show only
// structured content when there is any, and others never do.
func toolResult(result []byte, err error) *mcp.CallToolResult {
	if err != nil {
		result = arcane.Encode(arcane.AsError(err))
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(result)}}, IsError: err != nil}
}
