package fromschema

import "slices"

// A summary is what a schema, with all that it applies to the same object, says of property names.
type summary struct {
	required map[string]bool // by the schema itself

	mentioned []string        // anywhere, in order
	evaluated map[string]bool // under "properties"
	openEnded bool            // it may evaluate other names too
	branching bool            // which names it evaluates depends on the object
}

func (e *expander) summarize(s *schema) *summary {
	if known := e.summaries[s]; known != nil {
		return known
	}
	sum := &summary{required: map[string]bool{}, evaluated: map[string]bool{}, mentioned: slices.Concat(s.names, s.required)}
	for _, name := range s.required {
		sum.required[name] = true
	}
	for _, name := range s.names {
		sum.evaluated[name] = true
	}
	for _, d := range s.dependencies {
		sum.mentioned = append(append(sum.mentioned, d.at.key), d.required...)
	}
	sum.openEnded = s.patterns != nil || s.opaque != nil || s.additional != nil && s.additional.kinds != 0
	for i, part := range s.inPlace() {
		if e.exhausted() {
			break
		}
		inner := e.summarize(part)
		e.spend(3 * len(inner.mentioned))
		sum.mentioned = append(sum.mentioned, inner.mentioned...)
		for name := range inner.evaluated {
			sum.evaluated[name] = true
		}
		sum.openEnded = sum.openEnded || inner.openEnded || part.unevaluated != nil && part.unevaluated.kinds != 0
		sum.branching = sum.branching || inner.branching || i >= len(s.allOf) && len(inner.evaluated) > 0
	}
	sum.mentioned = withoutRepeats(sum.mentioned)
	e.summaries[s] = sum
	return sum
}

func withoutRepeats(texts []string) (distinct []string) {
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] {
			distinct, seen[text] = append(distinct, text), true
		}
	}
	return distinct
}

// schemasOfProperty returns those that s is sure to apply to the value under a name. Unless
// the list is complete, it may apply more.
func (e *expander) schemasOfProperty(s *schema, name string) (schemas []*schema, complete bool) {
	e.spend(1 + 10*len(s.patterns))
	if own := s.properties[name]; own != nil {
		schemas = append(schemas, own)
	}
	complete = true
	for _, p := range s.patterns {
		if p.pattern == nil {
			complete = false
		} else if p.pattern.MatchString(name) {
			schemas = append(schemas, p.schema)
		}
	}
	switch sum := e.summarize(s); {
	case len(schemas) > 0 || !complete:
		return schemas, complete
	case s.additional != nil:
		return []*schema{s.additional}, true
	case s.unevaluated == nil:
		return nil, true
	case sum.evaluated[name] || sum.openEnded:
		return nil, sum.evaluated[name] && !sum.branching
	}
	return []*schema{s.unevaluated}, true
}

// schemaOfOthers returns the schema that s is sure to apply under a name that it does not
// mention and that matches none of its patterns, or nil.
func (e *expander) schemaOfOthers(s *schema) *schema {
	if s.additional == nil && !e.summarize(s).openEnded {
		return s.unevaluated
	}
	return s.additional
}

// mentions returns the names that the alternatives say anything about.
func (e *expander) mentions(objects choice) (names []string) {
	seen := map[*schema]bool{}
	for _, a := range objects {
		for _, s := range a.schemas {
			if !seen[s] {
				e.spend(3 * len(e.summarize(s).mentioned))
				names, seen[s] = append(names, e.summarize(s).mentioned...), true
			}
		}
	}
	return withoutRepeats(names)
}
