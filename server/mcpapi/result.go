package mcpapi

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A textResult is a tool's result of one text block, as it goes on the wire.
// The SDK's own types each encode themselves, and encoding/json scans the text
// again after each.
type textResult struct {
	mcp.ResultBase
	Content    [1]textBlock `json:"content"`
	IsError    bool         `json:"isError,omitempty"`
	ResultType string       `json:"resultType,omitempty"`
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// encodingOnce puts a textResult in the place of each result that toolResult made.
func encodingOnce(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		answer, _ := result.(*mcp.CallToolResult)
		if err != nil || answer == nil || len(answer.Content) != 1 {
			return result, err
		}
		text := answer.Content[0].(*mcp.TextContent).Text
		plain := &textResult{Content: [1]textBlock{{"text", text}}, IsError: answer.IsError}
		if req.(*mcp.CallToolRequest).ProtocolVersion() >= firstStateless {
			plain.ResultType = "complete"
		}
		return plain, nil
	}
}
