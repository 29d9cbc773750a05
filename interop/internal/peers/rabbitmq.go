//go:build linux

package peers

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/internal/freeport"
)

const rabbitVersion = "4.2.5"

func rabbitHome() (string, error) { return filepath.Abs(".tools/bench/rabbitmq-" + rabbitVersion) }

// InstallRabbitMQ fetches RabbitMQ unless it is there, and says which version it is.
func InstallRabbitMQ(ctx context.Context) (string, error) {
	home, err := rabbitHome()
	if err != nil {
		return "", err
	}
	ready := filepath.Join(home, "ready")
	if _, err := os.Stat(ready); err != nil {
		if err := os.RemoveAll(home); err != nil {
			return "", err
		}
		_, err := Output(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", home,
			"--override-channels", "--channel", "conda-forge", "rabbitmq-server="+rabbitVersion)
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(ready, nil, 0o644); err != nil {
			return "", err
		}
	}
	otp, err := Output(ctx, filepath.Join(home, "bin", "erl"), "-noshell", "-eval",
		`io:format("~s (~s)", [erlang:system_info(otp_release), erlang:system_info(emu_flavor)]), halt().`)
	return rabbitVersion + ", Erlang/OTP " + otp, err
}

const rabbitImport = `definitions.import_backend = local_filesystem
definitions.local.path = %s
definitions.skip_if_unchanged = true
`

// An anonymous client is the user guest, who may connect only over loopback.
const rabbitDefinitions = `{
  "vhosts": [{"name": "/"}],
  "users": [{"name": "guest", "password": "guest", "tags": []}],
  "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "read": ".*", "write": ".*"}],
  "queues": [%s],
  "exchanges": [%s],
  "bindings": [%s]
}`

const (
	rabbitQueue    = `{"name": %q, "vhost": "/", "durable": true, "auto_delete": false, "arguments": {%s}}`
	rabbitExchange = `{"name": %q, "vhost": "/", "durable": true, "auto_delete": false, "type": "fanout", "arguments": {}}`
	rabbitBinding  = `{"source": %q, "vhost": "/", "destination": %q, "destination_type": "queue", "routing_key": "", "arguments": {}}`
)

// A Fanout is an exchange of RabbitMQ, with classic queues that reject messages beyond their lengths.
type Fanout struct {
	Name       string
	MaxLengths map[string]int // by queue
}

func rabbitDefinitionsOf(queueTypes map[string]string, fanouts []Fanout) string {
	var queues, exchanges, bindings []string
	for _, name := range slices.Sorted(maps.Keys(queueTypes)) {
		queues = append(queues, fmt.Sprintf(rabbitQueue, name, fmt.Sprintf(`"x-queue-type": %q`, queueTypes[name])))
	}
	for _, f := range fanouts {
		exchanges = append(exchanges, fmt.Sprintf(rabbitExchange, f.Name))
		for _, name := range slices.Sorted(maps.Keys(f.MaxLengths)) {
			limit := fmt.Sprintf(`"x-max-length": %d, "x-overflow": "reject-publish"`, f.MaxLengths[name])
			queues = append(queues, fmt.Sprintf(rabbitQueue, name, limit))
			bindings = append(bindings, fmt.Sprintf(rabbitBinding, f.Name, name))
		}
	}
	return fmt.Sprintf(rabbitDefinitions, strings.Join(queues, ","), strings.Join(exchanges, ","), strings.Join(bindings, ","))
}

// CreateRabbitMQ sets up a node with durable queues, given as names and their types. It
// starts Erlang's name server, which the caller must kill, even after an error.
func CreateRabbitMQ(ctx context.Context, s Site, queues map[string]string, fanouts ...Fanout) (launch Launch, epmd *Process, err error) {
	node, err := CreateRabbitMQFrom(ctx, s, rabbitDefinitionsOf(queues, fanouts))
	return node.Launch, node.EPMD, err
}

// A RabbitMQ is a node that has been set up.
type RabbitMQ struct {
	Launch Launch
	EPMD   *Process // which the caller must kill

	home, logFile string
	env           []string
}

// Export has the running node write its definitions to a file.
func (r *RabbitMQ) Export(ctx context.Context, file string) error {
	if err := r.control(ctx, "await_startup"); err != nil { // it listens a little sooner
		return err
	}
	return r.control(ctx, "export_definitions", file)
}

func (r *RabbitMQ) control(ctx context.Context, args ...string) error {
	_, err := r.run(ctx, "rabbitmqctl", args...)
	return err
}

func (r *RabbitMQ) run(ctx context.Context, script string, args ...string) ([]byte, error) {
	cmd := Command(ctx, r.script(script), args...)
	cmd.Env = append(os.Environ(), r.env...)
	return Finish(cmd)
}

func (r *RabbitMQ) script(name string) string {
	return filepath.Join(r.home, "lib", "rabbitmq", "sbin", name)
}

// CreateRabbitMQFrom is CreateRabbitMQ for definitions in JSON, which must have the user guest.
func CreateRabbitMQFrom(ctx context.Context, s Site, definitions string) (RabbitMQ, error) {
	file := filepath.Join(s.Dir, "definitions.json")
	if err := os.WriteFile(file, []byte(definitions), 0o644); err != nil {
		return RabbitMQ{}, err
	}
	host, err := startErlangHost(ctx, s)
	if err != nil {
		return host, err
	}
	return host.addNode(s, "bench", fmt.Sprintf(rabbitImport, file))
}

// startErlangHost returns what the nodes of a cluster share: a home with their cookie, a log
// and the name server. Left to itself, Erlang would start that as a daemon that outlives us.
func startErlangHost(ctx context.Context, s Site) (host RabbitMQ, err error) {
	if host.home, err = rabbitHome(); err != nil {
		return host, err
	}
	port, err := freeport.Next()
	if err != nil {
		return host, err
	}
	bin := filepath.Join(host.home, "bin")
	host.logFile = s.LogFile()
	host.env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"),
		"HOME=" + s.Dir,
		"ERL_CRASH_DUMP=" + filepath.Join(s.Dir, "crash.dump"),
		"ERL_EPMD_ADDRESS=" + Loopback,
		"ERL_EPMD_PORT=" + strconv.Itoa(port),
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-syslog protocol {rfc3164,udp,[{ip,{127,0,0,1}}]}", // unused, yet it binds a port
		"RABBITMQ_LOGS=-",
		"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the VM, whose usage we read
	}
	if host.EPMD, err = Spawn(host.logFile, host.env, filepath.Join(bin, "epmd")); err != nil {
		return host, err
	}
	return host, host.EPMD.AwaitListener(ctx, fmt.Sprintf("%s:%d", Loopback, port))
}

// addNode returns a node of the same host, with more lines in its configuration.
func (r *RabbitMQ) addNode(s Site, name, config string) (RabbitMQ, error) {
	node := *r
	path := func(name string) string { return filepath.Join(s.Dir, name) }
	for name, text := range map[string]string{
		"rabbitmq.conf":   "listeners.tcp.1 = " + s.Address() + "\n" + config,
		"enabled_plugins": "[].",
	} {
		if err := os.WriteFile(path(name), []byte(text), 0o644); err != nil {
			return node, err
		}
	}
	port, err := freeport.Next()
	if err != nil {
		return node, err
	}
	node.env = append(slices.Clone(r.env),
		"RABBITMQ_NODENAME="+name+"@localhost",
		"RABBITMQ_DIST_PORT="+strconv.Itoa(port),
		"RABBITMQ_CONFIG_FILE="+path("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+path("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+path("data"),
		"RABBITMQ_LOG_BASE="+s.Dir,
	)
	node.Launch = func() (*Process, error) { return Spawn(node.logFile, node.env, node.script("rabbitmq-server")) }
	return node, nil
}
