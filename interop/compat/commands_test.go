package compat

import (
	"regexp"
	"strings"
)

var (
	helpFlag     = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)`)
	helpVariable = regexp.MustCompile(`JPMQ_[A-Z_]+`)
)

// readHelp notes a command, its flags and its variables, and then its subcommands'.
func (p *probe) readHelp(command string) {
	help := string(p.run(0, "", append(strings.Fields(command), "--help")...))
	name := strings.TrimSpace("jpmq " + command)
	p.found.add("command", name)
	for _, variable := range helpVariable.FindAllString(help, -1) {
		p.found.add("variable", name, variable)
	}
	_, lists, _ := strings.Cut(help, "\nFlags:\n") // the examples come before
	for _, match := range helpFlag.FindAllStringSubmatch(lists, -1) {
		short, long := match[1], match[2]
		p.found.add("flag", name, long)
		if short != "" {
			p.found.add("flag", name, long, short)
		}
	}
	subcommand := regexp.MustCompile(`(?m)^  (` + strings.TrimLeft(command+" ", " ") + `[a-z][a-z-]*)  `)
	for _, match := range subcommand.FindAllStringSubmatch(lists, -1) {
		p.readHelp(match[1])
	}
}

// runCommands notes the fields of everything that the commands print as JSON.
func (p *probe) runCommands() {
	for _, line := range []string{
		"queues --json",
		"queues events --json",
		"consumers --json",
		"consumers --connections --json",
		"definitions --json",
		`explain jobs --sp n>1 --of n --sample {"n":2} --json`,
		"purge jobs --dry-run --json",
		"drop spare --dry-run --json",
		"backup copy.backup --json",
		"restore copy.backup --data restored --json",
		"browse jobs.dead --meta",
		"receive jobs.dead --meta",
		"bench confirm --count 3 --json",
		"bench fill --count 200 --json",
		"bench scan --count 200 --busy --duration 200ms --json",
	} {
		p.addJSON("jpmq "+line, p.run(0, "", strings.Fields(line)...))
	}
	for _, line := range []string{
		"move plain --to jobs --dry-run --json",
		"validate all.jpmq - --queue jobs --json",
		"validate - --json",
	} {
		p.addJSON("jpmq "+line, p.run(1, `{"n": "neither a Job nor a definition"}`, strings.Fields(line)...))
	}
	p.run(0, "", "shovel", "--wait", "10ms")
}
