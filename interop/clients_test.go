package interop

import (
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// A client is one library: how to run it, and where it differs from the rest.
type client struct {
	id, title string
	installed string          // the mark that tools.sh leaves; "" if Go is enough
	argv      func() []string // of its driver; nil for one in this process
	example   func() []string // of its program in examples/clients

	badLogin     string            // part of its error for a wrong password
	lacks        []string          // the cases that the library has no means for
	notes        map[string]string // how it does a case, where the feature table should say
	foreignTypes []string          // the samples that it cannot send or cannot receive
	sees         func(value) value // what its API makes of a value; nil if that keeps every type

	mu   sync.Mutex
	pipe *pipeDriver
}

var clients = []*client{goAMQP, protonPython, protonC, qpidJMS, protonJ2, rhea}

var goAMQP = &client{
	id: "go", title: "go-amqp",
	badLogin:     "auth failed",
	example:      func() []string { return []string{filepath.Join(binaries, "orders")} },
	lacks:        []string{"SASL SCRAM-SHA-256"},
	notes:        map[string]string{"Commit": "`$txn`", "Rollback": "`$txn`", "WebSocket": "own `net.Conn`", "WebSocket over TLS": "own `net.Conn`"},
	foreignTypes: []string{"char", "char above 16 bits", "decimal32", "decimal64", "decimal128", "described"},
	sees: func(v value) value {
		if v.Type == "symbol" {
			v.Type = "string"
		}
		return v
	},
}

var protonPython = &client{
	id: "python", title: "Proton Python", installed: "python/ready",
	badLogin: "Authentication failed",
	argv:     func() []string { return python("clients/python/driver.py") },
	example:  func() []string { return python("../examples/clients/python/orders.py") },
	lacks:    []string{"WebSocket", "WebSocket over TLS"},
}

var protonC = &client{
	id: "c", title: "Proton C", installed: "c/ready",
	badLogin: "Authentication failed",
	argv:     func() []string { return []string{tool("c/driver")} },
	example:  func() []string { return []string{tool("c/orders")} },
	// Debian builds it without Cyrus SASL. Proton Python has the same core, built with it.
	lacks: []string{"WebSocket", "WebSocket over TLS", "SASL SCRAM-SHA-256"},
}

var qpidJMS = &client{
	id: "jms", title: "Qpid JMS", installed: "java/ready",
	badLogin: "JMSSecuritySaslException",
	argv:     func() []string { return java("JmsDriver") },
	example:  func() []string { return java("JmsOrders") },
	lacks:    []string{"Link properties", "Priority and type annotations"},
	// JMS shows these as a BytesMessage and as a list. TestJMS covers its StreamMessage.
	// Proton-J cannot encode an array of primitives inside a list, which JMS does on receipt too.
	foreignTypes: []string{"binary body", "sequence body", "char above 16 bits", "array of int"},
}

var protonJ2 = &client{
	id: "protonj2", title: "ProtonJ2", installed: "java/ready",
	badLogin:     "SecuritySaslException",
	argv:         func() []string { return java("ProtonJ2Driver") },
	example:      func() []string { return java("ProtonJ2Orders") },
	foreignTypes: []string{"char above 16 bits", "null in a list"}, // on which its encoder throws
	sees: func(v value) value {
		if v.Type == "timestamp" {
			v.Type = "long"
		}
		return v
	},
}

var rhea = &client{
	id: "rhea", title: "rhea", installed: "rhea/ready",
	badLogin: "Failed to authenticate",
	argv:     func() []string { return []string{"node", "clients/rhea/driver.js"} },
	example:  func() []string { return []string{"node", "../examples/clients/rhea/orders.js"} },
	lacks:    []string{"SASL SCRAM-SHA-256"},
	notes:    map[string]string{"Commit": "`$txn`", "Rollback": "`$txn`"},
	sees:     inJavaScript,
}

func python(args ...string) []string { return append([]string{tool("python/bin/python")}, args...) }

func java(class string) []string { return javaIn("java", class) }

func javaIn(folder, class string) []string {
	path := tool(folder+"/classes") + string(filepath.ListSeparator) + tool(folder+"/lib/*")
	return []string{"java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", path, class}
}

// inJavaScript gives v as rhea hands it over: it has one kind of number, of text and of list, and
// gives bytes for whatever else does not fit.
func inJavaScript(v value) value {
	switch v.Type {
	case "ubyte", "ushort", "uint", "byte", "short", "int", "char":
		v.Type = "double"
	case "float":
		x, _ := strconv.ParseFloat(v.Text, 32)
		return scalar("double", x)
	case "long", "ulong":
		n, err := strconv.ParseInt(v.Text, 10, 64)
		if err == nil && -1<<53 < n && n < 1<<53 {
			return scalar("double", n)
		}
		bits := uint64(n)
		if err != nil {
			bits, _ = strconv.ParseUint(v.Text, 10, 64)
		}
		return scalar("binary", strconv.FormatUint(bits, 16))
	case "symbol":
		v.Type = "string"
	case "uuid", "decimal32", "decimal64", "decimal128":
		v.Type = "binary"
	case "array":
		v.Type = "list"
	}
	return v
}

// view returns v as the client's API shows it.
func (c *client) view(v value) value {
	if c.sees == nil {
		return v
	}
	return v.rewrite(c.sees)
}

// hasCoordinator tells the standard's transactions from those over $txn.
func (c *client) hasCoordinator() bool { return c != goAMQP && c != rhea }

func (c *client) can(feature string) bool { return !slices.Contains(c.lacks, feature) }

// need skips the test unless the client is installed.
func (c *client) need(t *testing.T) {
	t.Helper()
	if c.installed != "" {
		needTool(t, c.installed)
	}
}

// driver returns the client's driver. One process serves all tests, unless it fails.
func (c *client) driver() (driver, error) {
	if c.argv == nil {
		return &goDriver{}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pipe == nil || !c.pipe.alive() {
		var err error
		if c.pipe, err = startDriver(c.argv()); err != nil {
			return nil, err
		}
	}
	return c.pipe, nil
}

func (c *client) stop() {
	if c.pipe != nil {
		c.pipe.kill()
	}
}
