package mcpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/guard"
	"github.com/rarcane-go/rarcane/policy"
)

const (
	sessionHeader = "Mcp-Session-Id"
	callerKey     = "caller"
)

// An Endpoint is /mcp. It must stand behind the guards, which name its callers.
//
// No one handler of the SDK serves every client, so three share one server: a
// stateful one for legacy sessions, which alone can carry their elicitation; a
// stateless one that streams progress; and a stateless one that answers in JSON.
type Endpoint struct {
	cfg                        Config
	engine                     *policy.Engine
	stateful, streaming, plain http.Handler
	sessions                   *sessions
	// streams ends the requests that would otherwise stay open for ever.
	streams    context.Context
	endStreams context.CancelFunc
}

// NewEndpoint returns the endpoint for an engine.
func NewEndpoint(engine *policy.Engine, cfg Config, log *zap.Logger) *Endpoint {
	cfg.MaxBodyBytes = cmp.Or(cfg.MaxBodyBytes, defaultMaxBodyBytes)
	e := &Endpoint{cfg: cfg, engine: engine, sessions: newSessions(cmp.Or(cfg.MaxSessions, 1000))}
	e.streams, e.endStreams = context.WithCancel(context.Background())
	server := (&adapter{engine: engine, log: log, split: cfg.Split, caller: callerOverHTTP, listening: e.streams}).newServer(cfg)
	server.AddReceivingMiddleware(e.sessions.tracking)

	// Only this middleware of the SDK's can tell it who a request is from, which
	// binds a session to its caller and follows a token that changes within one.
	identify := sdkauth.RequireBearerToken(func(_ context.Context, _ string, r *http.Request) (*sdkauth.TokenInfo, error) {
		who := guard.Caller(r)
		return &sdkauth.TokenInfo{UserID: who.Name, Extra: map[string]any{callerKey: who}}, nil
	}, &sdkauth.RequireBearerTokenOptions{AllowMissingExpiration: true})
	handler := func(opts mcp.StreamableHTTPOptions) http.Handler {
		opts.DisableLocalhostProtection = true // The Host guard does this, and allows for a proxy.
		opts.PropagateRequestCancellation, opts.MaxRequestBodyBytes = true, int64(cfg.MaxBodyBytes)
		return identify(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &opts))
	}
	e.stateful = handler(mcp.StreamableHTTPOptions{SessionTimeout: cmp.Or(cfg.SessionIdle, 30*time.Minute)})
	e.streaming = handler(mcp.StreamableHTTPOptions{Stateless: true})
	e.plain = handler(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	return e
}

// callerOverHTTP takes the caller from the request itself. In a session, the
// context is still that of initialize.
func callerOverHTTP(req mcp.Request) (who auth.Principal) {
	if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
		who, _ = extra.TokenInfo.Extra[callerKey].(auth.Principal)
	}
	return who
}

// Sessions returns the number of open sessions.
func (e *Endpoint) Sessions() int { return e.sessions.count() }

// EndStreams ends open questions and the streams that carry no call, so that a
// shutdown need not wait for them.
func (e *Endpoint) EndStreams() { e.endStreams() }

// Close ends every session.
func (e *Endpoint) Close() {
	e.endStreams()
	e.sessions.closeAll()
}

// ServeHTTP peeks at the message to choose a handler. The peek may refuse but
// never allows: the engine judges what the SDK decodes.
func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message gjson.Result
	if r.Method == http.MethodPost {
		var ok bool
		if message, ok = e.readMessage(w, r); !ok || e.asksToStepUp(w, guard.Caller(r), message) {
			return
		}
	}
	// The token has done its work, and the SDK hands headers on.
	r.Header.Set("Authorization", "Bearer checked")

	if r.Method == http.MethodGet {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(e.streams, cancel)()
		r = r.WithContext(ctx)
	}
	legacy := r.Header.Get("Mcp-Protocol-Version") < firstStateless
	initializes := legacy && message.Get("method").Str == "initialize"
	switch {
	case initializes && takesStreams(r):
		release, ok := e.sessions.reserve(guard.Caller(r).Name)
		if !ok {
			w.Header().Set("Retry-After", "60")
			refuse(w, http.StatusServiceUnavailable, codeRefused, "too many sessions are open; try again in a minute, or call without a session")
			return
		}
		defer release()
		r.Header.Del(sessionHeader)
		e.stateful.ServeHTTP(w, r)
	case legacy && !initializes && r.Header.Get(sessionHeader) != "":
		e.stateful.ServeHTTP(w, r)
	case message.Get("params._meta.progressToken").Exists() && takesStreams(r):
		e.streaming.ServeHTTP(w, r)
	default:
		// The reply is plain JSON, so a script need not claim to take event streams.
		r.Header.Set("Accept", "application/json, text/event-stream")
		e.plain.ServeHTTP(w, r)
	}
}

// takesStreams reports whether the client can read server-sent events. One that
// cannot is served without a session and without progress.
func takesStreams(r *http.Request) bool {
	accepted := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	return strings.Contains(accepted, "text/event-stream") || strings.Contains(accepted, "*/*")
}

// readMessage returns the one JSON-RPC message in the body, and puts the body back.
func (e *Endpoint) readMessage(w http.ResponseWriter, r *http.Request) (message gjson.Result, ok bool) {
	limit := int64(e.cfg.MaxBodyBytes)
	body, err := []byte(nil), error(&http.MaxBytesError{Limit: limit})
	if r.ContentLength <= limit {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	}
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusRequestEntityTooLarge, codeRefused, fmt.Sprintf("the request is over the limit of %d bytes", limit))
		return message, false
	}
	if problem := checkMessage(body); err != nil || problem != nil {
		problem = cmp.Or(problem, errNotJSON)
		refuse(w, http.StatusBadRequest, problem.Code, problem.Message)
		return message, false
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return gjson.ParseBytes(body), true
}

// asksToStepUp answers 403 when an OAuth user lacks a scope that signing in
// again would give them, and that is all they lack. Anyone else gets the
// engine's tool error.
func (e *Endpoint) asksToStepUp(w http.ResponseWriter, who auth.Principal, message gjson.Result) bool {
	if who.Scopes.Has(who.Grantable) || message.Get("method").Str != "tools/call" {
		return false
	}
	call, _ := policy.ParseCall([]byte(message.Get("params.arguments").Raw)) // A malformed call needs no scope.
	needed := call.NeededScopes()
	if who.Scopes.Has(needed) || !(who.Scopes | who.Grantable).Has(needed) {
		return false
	}
	if op, _ := call.Operation(); !slices.Contains(withinReach(e.engine, who), op) {
		return false
	}
	wanted := who.Scopes | needed
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q, resource_metadata=%q`, wanted, e.cfg.ResourceMetadata))
	refuse(w, http.StatusForbidden, codeRefused, "sign in again to grant "+strings.Join(needed.Names(), " and "))
	return true
}

func refuse(w http.ResponseWriter, status int, code int64, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(unanswerable(code, message))
}
