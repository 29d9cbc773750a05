package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

// A code is a kind of failure.
type code struct {
	name   string
	status int
}

var (
	invalid          = code{"invalid", http.StatusBadRequest}
	unauthenticated  = code{"unauthenticated", http.StatusUnauthorized}
	forbidden        = code{"forbidden", http.StatusForbidden}
	notFound         = code{"not_found", http.StatusNotFound}
	methodNotAllowed = code{"method_not_allowed", http.StatusMethodNotAllowed}
	conflict         = code{"conflict", http.StatusConflict}
	stalePlan        = code{"stale_plan", http.StatusConflict}
	unconfirmed      = code{"unconfirmed", http.StatusConflict}
	changed          = code{"changed", http.StatusPreconditionFailed}
	tooLarge         = code{"too_large", http.StatusRequestEntityTooLarge}
	tooManyRequests  = code{"too_many_requests", http.StatusTooManyRequests}
	internal         = code{"internal", http.StatusInternalServerError}
	unavailable      = code{"unavailable", http.StatusServiceUnavailable}
	exhausted        = code{"exhausted", http.StatusInsufficientStorage}
)

var coreCodes = map[fault.Code]code{
	fault.Invalid:      invalid,
	fault.Undecodable:  invalid,
	fault.NotFound:     notFound,
	fault.Exhausted:    exhausted,
	fault.Precondition: conflict,
	fault.Locked:       conflict,
	fault.Deleted:      conflict,
	fault.RolledBack:   conflict,
	fault.Unauthorized: forbidden,
	fault.Internal:     internal,
}

type codedError struct {
	code code
	error
}

func (e codedError) Unwrap() error { return e.error }

func errorf(c code, format string, args ...any) error {
	return codedError{c, fmt.Errorf(format, args...)}
}

// explainCancel gives a cancelled request its cause. A client that has gone hears
// nothing, so whoever hears this was cut off by a shutdown or a failover.
func explainCancel(err error) error {
	const doubt = "the request may or may not have taken effect"
	switch {
	case errors.Is(err, context.Canceled):
		return errorf(unavailable, "the broker is stopping, or is no longer its cluster's leader; "+doubt)
	case errors.Is(err, journal.ErrNotLeader) && !strings.Contains(err.Error(), "may or may not"):
		return fmt.Errorf("%w; "+doubt, err)
	}
	return err
}

func codeOf(err error) code {
	switch coded, ok := errors.AsType[codedError](err); {
	case errors.Is(err, persist.ErrFull):
		return exhausted
	case errors.Is(err, journal.ErrNotLeader):
		return unavailable
	case errors.Is(err, core.ErrChanged):
		return stalePlan
	case ok:
		return coded.code
	}
	return coreCodes[fault.CodeOf(err)]
}

type errorJSON struct {
	Code      string         `json:"code"`
	Message   string         `json:"message"`
	Positions []positionJSON `json:"positions,omitempty"`
}

type positionJSON struct {
	Source  string `json:"source"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// positions finds every located error in a tree of errors.
func positions(err error) (found []positionJSON) {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first
	case *source.Error:
		return []positionJSON{{cmp.Or(strings.ToLower(err.Name), "definitions"), err.Line, err.Column, err.Message}}
	case interface{ Unwrap() error }:
		return positions(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			found = append(found, positions(part)...)
		}
	}
	return found
}

func (a *api) fail(w http.ResponseWriter, err error) {
	err = explainCancel(err)
	c := codeOf(err)
	switch c {
	case unauthenticated:
		w.Header().Set("WWW-Authenticate", `Basic realm="JPMQ", charset="UTF-8"`)
		if a.Users.TakesTokens() {
			w.Header().Add("WWW-Authenticate", `Bearer realm="JPMQ"`)
		}
	case internal:
		a.Log.Error("an HTTP request failed", zap.Error(err))
	}
	_ = a.writeJSON(w, c.status, map[string]errorJSON{"error": {c.name, err.Error(), positions(err)}}) // strings always marshal
}

// Unavailable answers a request that the broker cannot serve now.
func Unavailable(w http.ResponseWriter, why string) {
	(&api{Config: Config{Timeout: time.Minute}}).fail(w, errorf(unavailable, "%s", why))
}
