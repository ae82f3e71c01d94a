// Package httpstatus translates the engine's errors for HTTP.
package httpstatus

import (
	"net/http"

	"github.com/rarcane-go/rarcane/arcane"
)

// Of returns the status with which to answer a failure.
func Of(failure *arcane.Error) int {
	switch failure.Code {
	case arcane.Forbidden:
		return http.StatusForbidden
	case arcane.NotFound:
		return http.StatusNotFound
	case arcane.Conflict:
		return http.StatusConflict
	case arcane.InvalidParams:
		return http.StatusBadRequest
	case arcane.RateLimited:
		return http.StatusTooManyRequests
	default:
		return http.StatusServiceUnavailable
	}
}
