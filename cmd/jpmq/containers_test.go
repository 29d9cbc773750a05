//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// These tests run the commands of the files in packaging/ with no containers. Only hosts,
// ports and paths are changed.

// A container is how a file starts one node.
type container struct {
	name, host string
	args       []string
}

type podSpec struct{ Containers []struct{ Args []string } }

// readPackaging decodes a file's documents in order.
func readPackaging(t *testing.T, name string, into ...any) {
	t.Helper()
	file := must(os.Open("../../packaging/" + name))
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	for _, document := range into {
		if err := decoder.Decode(document); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
}

func TestTheComposeFileMakesACluster(t *testing.T) {
	t.Parallel()
	var file struct {
		Services map[string]struct{ Environment map[string]string }
	}
	readPackaging(t, "compose.yaml", &file)
	help := shell{T: t}.run("", "serve", "--help").exits(0).stdout
	var containers []container
	for _, name := range []string{"a", "b", "c"} {
		c := container{name, name, []string{"serve", "--data=/var/lib/jpmq"}}
		for variable, values := range file.Services[name].Environment {
			if !strings.Contains(help, "[$"+variable+"]") {
				t.Errorf("serve does not read %s", variable)
			}
			flag := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(variable, variablePrefix), "_", "-"))
			for value := range strings.SplitSeq(values, ",") {
				c.args = append(c.args, "--"+flag+"="+value)
			}
		}
		containers = append(containers, c)
	}
	runContainers(t, []string{"user", "add", "admin", "--password-stdin", "--data=/var/lib/jpmq"}, containers)
}

func TestTheStatefulSetMakesACluster(t *testing.T) {
	t.Parallel()
	var firstUser struct{ Spec podSpec }
	readPackaging(t, "kubernetes/first-user.yaml", new(any), &firstUser)
	var set struct {
		Spec struct {
			Replicas    int
			ServiceName string `yaml:"serviceName"`
			Template    struct{ Spec podSpec }
		}
	}
	readPackaging(t, "kubernetes/cluster.yaml", &set)
	var containers []container
	for i := range set.Spec.Replicas {
		pod := fmt.Sprint("jpmq-", i)
		args := replaceAll(set.Spec.Template.Spec.Containers[0].Args, "$(POD)", pod, "$(NAMESPACE)", "shop")
		containers = append(containers, container{pod, pod + "." + set.Spec.ServiceName, args})
	}
	runContainers(t, firstUser.Spec.Containers[0].Args, containers)
}

func replaceAll(args []string, pairs ...string) (replaced []string) {
	replacer := strings.NewReplacer(pairs...)
	for _, arg := range args {
		replaced = append(replaced, replacer.Replace(arg))
	}
	return replaced
}

// runContainers adds the first user on the first container's disk, and wants a cluster that knows that user.
func runContainers(t *testing.T, firstUser []string, containers []container) {
	c := &testCluster{shell: shell{T: t, password: "secret"}}
	cert, key := c.certificate()
	moves := []string{"/run/secrets/peer.crt", cert, "/run/secrets/peer.key", key, "/etc/jpmq/peer.crt", cert, "/etc/jpmq/peer.key", key}
	peerAddresses := map[string]string{}
	for _, container := range containers {
		n := newNode(t, container.name)
		c.nodes = append(c.nodes, n)
		peerAddresses[n.name] = strings.TrimPrefix(n.peer, n.name+"=")
		moves = append(moves, container.host+":7671", peerAddresses[n.name])
	}
	c.run(c.password, replaceAll(firstUser, "/var/lib/jpmq", c.nodes[0].data)...).exits(0)
	for i, n := range c.nodes {
		args := replaceAll(containers[i].args, append(moves, "/var/lib/jpmq", n.data, "0.0.0.0:7671", peerAddresses[n.name])...)
		n.process = c.start(append(args, "--listen", n.amqp, "--http", n.http, "--election-timeout=1s")...)
		n.nextURL()
		go io.Copy(io.Discard, n.stderr) //nolint:errcheck // it ends with the process
		n.http = "admin@" + n.http
	}
	standby := c.awaitVoters(3)[1]
	c.run("{}", "send", "jobs", "--create", "--url=amqp://admin@"+standby.amqp).exits(0)
	shell{T: t}.run("{}", "send", "jobs", urlFlag(standby)).exits(1, "login")
}
