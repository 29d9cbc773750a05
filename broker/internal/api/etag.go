package api

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

// etag returns the version of a definition, or of all of them. It depends only on the
// text, so it outlasts a restart.
func etag(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf(`"%x"`, sum[:12])
}

func exportText(all []admin.Definition) string {
	return strings.Join(mapped(all, func(d admin.Definition) string { return d.Text }), "\n")
}

// A precondition says what a text of definitions, or a change to a user, may replace.
type precondition struct {
	given bool
	etags []string // the versions that its author has seen
}

func (r *request) precondition() (p precondition) {
	match, noneMatch := r.Header.Values("If-Match"), r.Header.Values("If-None-Match")
	switch {
	case len(noneMatch) > 0 && (len(match) > 0 || !slices.Equal(noneMatch, []string{"*"})):
		r.faultf("If-None-Match takes only *, and cannot go with If-Match")
	case len(match) > 0:
		for tag := range strings.SplitSeq(strings.Join(match, ","), ",") {
			// A proxy that compresses marks the ETag as weak.
			tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
			if len(tag) < 2 || tag[0] != '"' || tag[len(tag)-1] != '"' {
				r.faultf("If-Match takes ETags with their quotes, got %s", source.Quote(tag))
			}
			p.etags = append(p.etags, tag)
		}
	}
	p.given = len(match)+len(noneMatch) > 0
	return p
}

// check refuses changes that would replace a version that their author has not seen.
func (p precondition) check(current []admin.Definition, changes []rules.Change) error {
	if !p.given || slices.Contains(p.etags, etag(exportText(current))) {
		return nil
	}
	seen := map[string]bool{}
	for _, tag := range p.etags {
		seen[tag] = true
	}
	for _, c := range changes {
		switch {
		case c.Before == "" || seen[etag(c.Before)]:
		case len(seen) == 0:
			return errorf(changed, "nothing was applied: the text would replace %s, which exists already", source.Quote(c.Name))
		default:
			return errorf(changed, "nothing was applied: the text would replace a version of %s that If-Match does not name", source.Quote(c.Name))
		}
	}
	for _, d := range current {
		delete(seen, etag(d.Text))
	}
	if len(seen) > 0 {
		return errorf(changed, "nothing was applied: a definition that If-Match names has since been changed or dropped")
	}
	return nil
}

// userETag leaves out the password, which a change keeps unless it names one.
func userETag(u auth.User) string {
	return etag(fmt.Sprintf("%q %t %q %v", u.Name, u.HasPassword, u.Rights, u.Limits))
}

// checkUser is check for a user, who is nil if there is none.
func (p precondition) checkUser(current *auth.User) error {
	switch {
	case current == nil && len(p.etags) > 0:
		return errorf(changed, "nothing was changed: the user has since been removed")
	case current == nil || slices.Contains(p.etags, userETag(*current)):
		return nil
	case len(p.etags) == 0:
		return errorf(changed, "nothing was changed: user %s exists already", source.Quote(current.Name))
	}
	return errorf(changed, "nothing was changed: user %s has since been changed", source.Quote(current.Name))
}

// withUndefined completes the changes to queues and topics that were made on first use,
// and so are new to the catalog but not to their users.
func withUndefined(changes []rules.Change, current []admin.Definition) (all []rules.Change) {
	nodes := map[string]string{}
	for _, d := range current {
		if d.Sort == rules.QueueSort || d.Sort == rules.TopicSort {
			nodes[d.Name] = d.Text
		}
	}
	for _, c := range changes {
		if c.Before == "" && (c.Sort == rules.QueueSort || c.Sort == rules.TopicSort) {
			c.Before = nodes[c.Name]
		}
		all = append(all, c)
	}
	return all
}
