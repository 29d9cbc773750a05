package main

import "testing"

func TestImportTopologies(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	export := s.file("definitions.json", "\uFEFF"+`{"queues": [{"name": "jobs", "vhost": "/", "arguments": {"x-expires": 5}}, {"name": "b", "vhost": "shop"}]}`)
	s.run("", "import", "rabbitmq", export).exits(1, "--vhost")
	r := s.run("", "import", "rabbitmq", export, "--vhost", "/").exits(0, `queue "jobs": x-expires = 5 has no counterpart`, "imported 1 queue and 0 topics")
	s.run(r.stdout, "define", "-").exits(0)
	s.run("{}", "send", "jobs").exits(0)

	const core = `<core><addresses><address name="tasks"><anycast/></address></addresses><include xmlns="http://www.w3.org/2001/XInclude" href="."/></core>`
	s.run(core, "import", "artemis", "-").exits(0, "is not a regular file", "imported 1 queue")
	s.run("", "import", "artemis", export).exits(1, "definitions.json:1:1: expected XML")
}
