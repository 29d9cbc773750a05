// Package audit marks the lines of the broker's log that say who logged in and who
// changed what, so that they can be picked out and are never sampled away.
package audit

import "go.uber.org/zap"

// Name is the logger name of those lines.
const Name = "audit"

// Log returns the logger for them.
func Log(log *zap.Logger) *zap.Logger { return log.Named(Name) }

// By says who acted, and from where.
func By(user, address string) []zap.Field {
	return []zap.Field{zap.String("user", user), zap.String("client", address)}
}
