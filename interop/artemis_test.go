package interop

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// artemisWithUsers is an instance that admits only testUser.
var artemisWithUsers *broker

// startArtemis runs an instance of ActiveMQ Artemis in dir, with or without logins.
func startArtemis(dir string, users bool) (*broker, error) {
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	port, tlsPort := ports[0], ports[1]
	etc := filepath.Join(dir, "etc")
	if err := os.CopyFS(etc, os.DirFS("testdata/artemis")); err != nil {
		return nil, err
	}
	template, err := os.ReadFile(filepath.Join(etc, "broker.xml"))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{
		"port": strconv.Itoa(port), "tlsPort": strconv.Itoa(tlsPort), "etc": etc, "ca": pki.ca.cert,
		"users": strconv.FormatBool(users), "mechanisms": "ANONYMOUS", "setups": artemisSettings(),
	}
	if users {
		settings["mechanisms"] = "PLAIN,SCRAM-SHA-256,EXTERNAL"
	}
	for name, text := range map[string]string{
		"broker.xml": os.Expand(string(template), func(name string) string { return settings[name] }),
		"bootstrap.xml": `<broker xmlns="http://activemq.apache.org/schema"><jaas-security domain="users"/>` +
			`<server configuration="file:` + filepath.Join(etc, "broker.xml") + `"/></broker>`,
		"management.xml":      `<management-context xmlns="http://activemq.apache.org/schema"/>`,
		"log4j2.properties":   "rootLogger = INFO, out\nappender.out.type = Console\nappender.out.name = out\n",
		"server.pemcfg":       fmt.Sprintf("source.key=%s\nsource.cert=%s\n", pki.server.key, pki.server.cert),
		"users.properties":    testUser + "=" + testPassword,
		"subjects.properties": testUser + "=CN=" + testUser,
		"roles.properties":    "users=" + testUser,
	} {
		if err := os.WriteFile(filepath.Join(etc, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}

	cmd := exec.Command("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Dartemis.home="+tool("artemis"), "-Dartemis.instance="+dir,
		"-Djava.security.auth.login.config="+filepath.Join(etc, "login.config"),
		"-cp", tool("artemis/lib/artemis-boot.jar"), "org.apache.activemq.artemis.boot.Artemis", "run")
	cmd.Dir = dir
	p, err := start(cmd)
	if err != nil {
		return nil, err
	}
	if _, err := p.await("Server is now active", 1); err != nil {
		return nil, err
	}
	return &broker{
		ports: map[string]int{"amqp": port, "ws": port, "amqps": tlsPort, "wss": tlsPort},
		stop:  func() error { p.kill(); return nil },
	}, nil
}

// freePorts finds ports for Artemis, which does not report the one it gets for port 0.
func freePorts(n int) (ports []int, err error) {
	for range n {
		l, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, l.Close()) }()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// expired returns the address of a queue's expired messages. In Artemis all queues share
// one that exists from the start, because a receiver would race with the making of its own.
func expired(queue string) string {
	if *artemis {
		return "expired"
	}
	return deadLetters(queue)
}

// deadLetters returns the address of a queue's dead letters.
func deadLetters(queue string) string {
	if *artemis {
		return "dead::DLQ." + queue
	}
	return queue + ".dead"
}
