//go:build linux

package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const page = "docs/performance.md"

// publish fills the marked places of the page, and writes its chart and data.
func (r *results) publish() error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	text := string(old)
	for mark, content := range map[string]string{
		"chart":    "![JPMQ beside RabbitMQ and Artemis. The tables below have the figures.](performance.svg)\n",
		"tables":   r.tables(),
		"hardware": r.setup(),
	} {
		if text, err = fillIn(text, mark, content); err != nil {
			return err
		}
	}
	if err := r.writeData(strings.TrimSuffix(page, ".md")); err != nil {
		return err
	}
	return os.WriteFile(page, []byte(text), 0o644)
}

func fillIn(text, mark, content string) (string, error) {
	begin, end := "<!-- bench:"+mark+" -->\n", "<!-- /bench:"+mark+" -->"
	before, rest, _ := strings.Cut(text, begin)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return "", fmt.Errorf("%s lacks the marks for bench:%s", page, mark)
	}
	return before + begin + content + end + after, nil
}

func (r *results) setup() string {
	text := fmt.Sprintf("- Machine: %s\n", r.Hardware)
	for _, c := range contenders {
		if version, ok := r.Versions[c.name]; ok {
			text += fmt.Sprintf("- %s: %s\n", c.name, version)
		}
	}
	for _, run := range r.Runs {
		text += fmt.Sprintf("- Measured: %s\n", run)
	}
	return text
}

// report is the output of a run. The page gets only its tables.
func (r *results) report() string { return r.tables() + "\n" + r.targetTable() }

func (r *results) tables() string {
	var text string
	if r.Scale != 1 {
		text = fmt.Sprintf("**Backlogs and idle connections were %v times the sizes named here.**\n\n", r.Scale)
	}
	text += r.figureTable()
	if len(r.Failures) > 0 {
		text += "\nThese runs failed, and the figures leave them out:\n\n"
	}
	for _, f := range r.Failures {
		text += fmt.Sprintf("- %s, %s: %s\n", f.Broker, f.Case, strings.Join(strings.Fields(f.Error), " "))
	}
	return text
}

func (r *results) figureTable() string {
	rows := [][]string{{"Median (lowest–highest)", "Unit"}}
	for _, c := range contenders {
		rows[0] = append(rows[0], c.name)
	}
	for _, f := range figures {
		var cells []string
		for _, c := range contenders {
			cells = append(cells, spread(r.values(c.name, f)))
		}
		if strings.Join(cells, "") != "" {
			rows = append(rows, append([]string{f.label, f.unit}, cells...))
		}
	}
	return markdownTable(rows)
}

func spread(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 1:
		return round(values[0]) + " (one run)"
	}
	return fmt.Sprintf("%s (%s–%s, %d runs)", round(median(values)), round(slices.Min(values)), round(slices.Max(values)), len(values))
}

func (r *results) targetTable() string {
	rows := [][]string{{"JPMQ", "Measured", "Target", "Result"}}
	var met, missed, unknown int
	for _, t := range r.targets() {
		verdict := "met"
		switch {
		case !t.measured():
			unknown++
			continue
		case t.met():
			met++
		default:
			missed++
			verdict = "**missed**"
		}
		rows = append(rows, []string{t.label, round(t.value) + t.unit, t.direction + " " + round(t.bound) + t.unit, verdict})
	}
	summary := fmt.Sprintf("Targets: %d met, %d missed, %d not measured.\n", met, missed, unknown)
	if len(rows) == 1 {
		return summary
	}
	return markdownTable(rows) + "\n" + summary
}

// markdownTable pads its cells, so that it reads well in a terminal too.
func markdownTable(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var rule []string
	for _, width := range widths {
		rule = append(rule, strings.Repeat("-", width))
	}
	var b strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}

// round shows three significant digits, which is more than runs agree on.
func round(x float64) string {
	if x == 0 {
		return "0"
	}
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(x))))
	unit := math.Pow10(-decimals)
	text := message.NewPrinter(language.English).Sprintf(fmt.Sprintf("%%.%df", max(0, decimals)), math.Round(x/unit)*unit)
	if decimals > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}
