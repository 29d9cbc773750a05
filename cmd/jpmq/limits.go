package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/quantity"
)

// limitFlags has a flag for each field of broker.Limits.
type limitFlags struct {
	MaxMessageSize     positiveSize  `default:"${message_size}" help:"Size of one message."`
	MaxDepth           positiveCount `default:"${depth}" help:"Nesting in a body or an expression."`
	MaxExpressionSize  positiveSize  `default:"${expression_size}" help:"Size of one expression."`
	MaxDefinitionSize  positiveSize  `default:"${definition_size}" help:"Size of one text of definitions."`
	MaxSteps           positiveCount `default:"${steps}" help:"Steps to evaluate one expression on one message."`
	MaxViews           positiveCount `default:"${views}" help:"Distinct live SP/OF pairs."`
	MaxViewMemory      positiveSize  `default:"${view_memory}" help:"Memory of all those pairs."`
	MaxTransactionSize positiveSize  `default:"${transaction_size}" help:"Bytes staged in one transaction."`
	MaxPendingBytes    positiveSize  `default:"${pending_bytes}" help:"Bytes received and not yet stored; beyond it senders are slowed."`
	MaxConnections     positiveCount `default:"${connections}" help:"Open connections."`
	MaxLinks           positiveCount `default:"${links}" help:"Links on one connection."`
	MaxUserConnections optionalCount `default:"0" help:"Open connections of one user; 0 is no limit."`
	MaxUserLinks       optionalCount `default:"0" help:"Links of one user; 0 is no limit."`
	MaxUserViews       optionalCount `default:"0" help:"Distinct SP/OF pairs of one user; 0 is no limit."`
	MaxStoreSize       size          `default:"${store_size}" help:"Size of the store; 0 is whatever the disk holds."`
	HandshakeTimeout   positiveTime  `default:"${handshake_timeout}" help:"Time for a client to log in and open its connection."`
	IdleTimeout        positiveTime  `default:"${idle_timeout}" help:"Silence after which a client is closed."`
	TransactionTimeout optionalTime  `default:"0" help:"Time from a transaction's first send or outcome until it is rolled back; 0 is never."`
}

func limitDefaults() kong.Vars {
	d := broker.DefaultLimits()
	return kong.Vars{
		"message_size":      size(d.MessageSize).String(),
		"depth":             strconv.Itoa(d.Depth),
		"expression_size":   size(d.ExpressionSize).String(),
		"definition_size":   size(d.DefinitionSize).String(),
		"steps":             strconv.Itoa(d.Steps),
		"views":             strconv.Itoa(d.Views),
		"view_memory":       size(d.ViewMemory).String(),
		"transaction_size":  size(d.TransactionSize).String(),
		"pending_bytes":     size(d.PendingBytes).String(),
		"connections":       strconv.Itoa(d.Connections),
		"links":             strconv.Itoa(d.Links),
		"store_size":        size(d.StoreSize).String(),
		"handshake_timeout": d.HandshakeTimeout.String(),
		"idle_timeout":      d.IdleTimeout.String(),
	}
}

func (f *limitFlags) limits() broker.Limits {
	return broker.Limits{
		MessageSize:      int64(f.MaxMessageSize),
		Depth:            int(f.MaxDepth),
		ExpressionSize:   int64(f.MaxExpressionSize),
		DefinitionSize:   int64(f.MaxDefinitionSize),
		Steps:            int(f.MaxSteps),
		Views:            int(f.MaxViews),
		ViewMemory:       int64(f.MaxViewMemory),
		TransactionSize:  int64(f.MaxTransactionSize),
		PendingBytes:     int64(f.MaxPendingBytes),
		Connections:      int(f.MaxConnections),
		Links:            int(f.MaxLinks),
		UserConnections:  int(f.MaxUserConnections),
		UserLinks:        int(f.MaxUserLinks),
		UserViews:        int(f.MaxUserViews),
		StoreSize:        int64(f.MaxStoreSize),
		HandshakeTimeout: time.Duration(f.HandshakeTimeout),
		IdleTimeout:      time.Duration(f.IdleTimeout),

		TransactionTimeout: time.Duration(f.TransactionTimeout),
	}
}

// A size is a number of bytes, written plainly or with a unit, as in 64MiB.
type size int64

func (s size) String() string {
	if s == 0 {
		return "0"
	}
	return quantity.Bytes.Format(int64(s))
}

func (s *size) UnmarshalText(text []byte) error {
	written := strings.TrimPrefix(string(text), "+")
	if _, err := strconv.ParseUint(written, 10, 64); err == nil {
		written += "B"
	}
	n, err := quantity.Bytes.Parse(written)
	if err != nil {
		return fmt.Errorf("expected a size such as 65536, 512KiB, 64MiB or 2GiB, got %q", text)
	}
	*s = size(n)
	return nil
}

// These refuse 0, which a user may mean as "no limit" and broker.Limits would silently
// read as "the default".
type (
	positiveSize  size
	positiveCount int
	positiveTime  time.Duration
)

func (s *positiveSize) UnmarshalText(text []byte) error {
	if err := (*size)(s).UnmarshalText(text); err != nil {
		return err
	}
	if *s == 0 {
		return errors.New("must be above 0")
	}
	return nil
}

func (c *positiveCount) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n <= 0 {
		return fmt.Errorf("expected a whole number above 0, got %q", text)
	}
	*c = positiveCount(n)
	return nil
}

func (t *positiveTime) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if err != nil || d <= 0 {
		return fmt.Errorf("expected a duration above 0 such as 500ms, 10s or 2m, got %q", text)
	}
	*t = positiveTime(d)
	return nil
}

// An optionalCount is a whole number, or 0 for none.
type optionalCount int

func (c *optionalCount) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 0 {
		return fmt.Errorf("expected a whole number, or 0 for no limit, got %q", text)
	}
	*c = optionalCount(n)
	return nil
}

// An optionalTime is a duration, or 0 for none.
type optionalTime time.Duration

func (t *optionalTime) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if err != nil || d < 0 {
		return fmt.Errorf("expected a duration such as 30s or 5m, or 0 for none, got %q", text)
	}
	*t = optionalTime(d)
	return nil
}
