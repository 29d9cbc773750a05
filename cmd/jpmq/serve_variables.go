package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/failover"
	"github.com/jpmq/jpmq/typesys/source"
)

// Every flag of serve, and its list of files, also comes from a variable that is named
// after it. kong's env tag would let an empty variable replace a default, fail on a bad
// one that a flag overrides, and print a password in its error; hence these hooks.

const variablePrefix = "JPMQ_"

// BeforeReset runs before kong prints any help.
func (*serveCmd) BeforeReset(ctx *kong.Context) error { //nolint:unparam // kong requires the result
	showVariables(ctx.Selected().Values())
	return nil
}

func (c *serveCmd) AfterApply(ctx *kong.Context) (err error) {
	values := ctx.Selected().Values()
	c.misspelled = misspelledVariables(values)
	c.fromVariables, err = readVariables(ctx, values)
	return err
}

// BeforeReset and AfterApply give the other commands with --data the same variable, or
// else "jpmq user add" would protect a folder that the broker does not use.
func (*dataFlag) BeforeReset(ctx *kong.Context) error { //nolint:unparam // kong requires the result
	showVariables(dataValue(ctx))
	return nil
}

func (*dataFlag) AfterApply(ctx *kong.Context) error {
	_, err := readVariables(ctx, dataValue(ctx))
	return err
}

func dataValue(ctx *kong.Context) []*kong.Value {
	return slices.DeleteFunc(ctx.Selected().Values(), func(v *kong.Value) bool { return v.Name != "data" })
}

func variableOf(v *kong.Value) string {
	name := variablePrefix + strings.ToUpper(strings.ReplaceAll(v.Name, "-", "_"))
	if v.Flag == nil && v.IsSlice() {
		name += "S" // <file> ... is JPMQ_FILES
	}
	return name
}

func showVariables(values []*kong.Value) {
	for _, v := range values {
		v.Help += " [$" + variableOf(v) + "]"
	}
}

// readVariables sets the values that the command line has not, and returns those.
func readVariables(ctx *kong.Context, values []*kong.Value) (set []*kong.Value, _ error) {
	for _, v := range values {
		text := strings.TrimSpace(os.Getenv(variableOf(v)))
		given := slices.ContainsFunc(ctx.Path, func(p *kong.Path) bool {
			return p.Positional == v || p.Flag != nil && p.Flag.Value == v
		})
		if text == "" || given {
			continue
		}
		if v.Name == "http" {
			if len(failover.Split(text)) > 1 {
				return nil, fmt.Errorf("%s lists several nodes, and a broker listens at one address: give that with --http", variableOf(v))
			}
			text = listenerOf(text)
		}
		if err := setValue(v, text); err != nil {
			return nil, fmt.Errorf("%s: %w", variableOf(v), err)
		}
		set = append(set, v)
	}
	return set, nil
}

func setValue(v *kong.Value, text string) error {
	if v.Enum != "" && !v.EnumMap()[text] {
		return fmt.Errorf("expected one of %s, got %q", strings.Join(v.EnumSlice(), ", "), text)
	}
	items := []string{text}
	if v.IsSlice() {
		items = strings.Split(text, ",")
	}
	v.Target.Set(reflect.Zero(v.Target.Type()))
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			return errors.New("an item of the list is empty")
		}
		scan := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: item})
		if err := v.Mapper.Decode(&kong.DecodeContext{Value: v, Scan: scan}, v.Target); err != nil {
			return err
		}
	}
	return nil
}

// listenerOf takes from JPMQ_HTTP what only the client commands need, so that one value
// serves for both, and no password reaches a log.
func listenerOf(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok || strings.Contains(scheme, ":") { // a password may hold "://" too
		scheme, rest = "http", address
	}
	rest = strings.TrimSuffix(rest[strings.LastIndex(rest, "@")+1:], "/")
	return strings.TrimPrefix(strings.ToLower(scheme)+"://"+rest, "http://")
}

// blameVariables adds the names of the variables whose flags or values err speaks of.
func blameVariables(err error, values []*kong.Value) error {
	text := err.Error()
	speaksOf := func(s string) bool { // as a whole word: --http is not --http-host
		matched, _ := regexp.MatchString(`(^|[^\w-])`+regexp.QuoteMeta(s)+`($|[^\w-])`, text)
		return matched
	}
	for _, v := range values {
		mentions := []string{v.ShortSummary()}
		switch target := v.Target.Interface().(type) {
		case string:
			mentions = append(mentions, target)
		case []string:
			mentions = append(mentions, target...)
		}
		if slices.ContainsFunc(mentions, speaksOf) {
			err = fmt.Errorf("%w\n%s is set by %s", err, v.ShortSummary(), variableOf(v))
		}
	}
	return err
}

// misspelledVariables maps each variable that is close to one of ours to that one. Others
// with the prefix belong to the client commands, or to Kubernetes.
func misspelledVariables(values []*kong.Value) map[string]string {
	var known []string
	for _, v := range values {
		known = append(known, strings.TrimPrefix(variableOf(v), variablePrefix))
	}
	misspelled := map[string]string{}
	for _, setting := range os.Environ() {
		variable, _, _ := strings.Cut(setting, "=")
		if name, ok := strings.CutPrefix(variable, variablePrefix); ok && !slices.Contains(known, name) {
			if near, ok := source.Nearest(name, known); ok {
				misspelled[variable] = variablePrefix + near
			}
		}
	}
	return misspelled
}
