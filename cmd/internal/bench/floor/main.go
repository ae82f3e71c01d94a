// Command floor is the least that an MCP server on go-sdk can be: a stateless
// handler whose one tool returns a constant. Given RARCANE_API_URL, the tool
// first fetches and decodes a list of containers. With the argument "mcp" it serves stdio.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A container has the fields that rarcane shows in a row.
type container struct {
	ID     string   `json:"id"`
	Names  []string `json:"names"`
	Image  string   `json:"image"`
	State  string   `json:"state"`
	Status string   `json:"status"`
	Ports  []struct {
		IP      string `json:"ip"`
		Private int    `json:"privatePort"`
		Public  int    `json:"publicPort"`
		Type    string `json:"type"`
	} `json:"ports"`
	Labels struct {
		Project string `json:"com.docker.compose.project"`
	} `json:"labels"`
	UpdateInfo struct {
		HasUpdate bool `json:"hasUpdate"`
	} `json:"updateInfo"`
}

var client = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

func countContainers(arcaneURL string) (int, error) {
	if arcaneURL == "" {
		return 0, nil
	}
	reply, err := client.Get(arcaneURL + "/api/environments/0/containers?limit=-1") //nolint:noctx // A floor does no more than it must.
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err
	}
	var list struct {
		Data []container `json:"data"`
	}
	err = jsonv2.Unmarshal(body, &list)
	return len(list.Data), err
}

func main() {
	arcaneURL := os.Getenv("RARCANE_API_URL")
	server := mcp.NewServer(&mcp.Implementation{Name: "floor", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "arcane", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		total, err := countContainers(arcaneURL)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(`{"items":[],"total":%d}`, total)}}}, err
	})
	if len(os.Args) > 1 && os.Args[1] == "mcp" {
		if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
			log.Fatal(err)
		}
		return
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("RARCANE_MCP_PORT"), handler))
}
