package fromschema

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jpmq/jpmq/typesys/source"
)

// A draft is a version of JSON Schema. Later ones are greater.
type draft int

const (
	draft4    draft = iota
	draft7          // and 6, which has a few keywords less
	draft2020       // and 2019-09, which differs in how it writes tuples
	unstated        // read as 2020-12, with the keywords that only earlier drafts have
)

var draftsByURL = map[string]draft{
	"json-schema.org/draft-04/schema": draft4, "json-schema.org/draft-06/schema": draft7, "json-schema.org/draft-07/schema": draft7,
	"json-schema.org/draft/2019-09/schema": draft2020, "json-schema.org/draft/2020-12/schema": draft2020,
	"json-schema.org/schema": unstated,
}

// A resource is a file, or a part of one that has an $id.
type resource struct {
	root    *value
	url     *url.URL
	draft   draft
	anchors map[string]*value
}

// A reader turns files into schemas.
type reader struct {
	open      func(path string) (io.ReadCloser, error)
	inputLeft int
	files     map[string]*value    // by absolute path
	resources map[string]*resource // by URL
	schemas   map[*value]*schema
	queue     []*schema // every schema, in the order of their ids

	unfollowed, unknownKeywords, besideRef map[string]bool
	hint                                   string
}

func newReader(open func(string) (io.ReadCloser, error)) *reader {
	return &reader{
		open: open, inputLeft: maxInput,
		files: map[string]*value{}, resources: map[string]*resource{}, schemas: map[*value]*schema{},
		unfollowed: map[string]bool{}, unknownKeywords: map[string]bool{}, besideRef: map[string]bool{},
	}
}

// OpenFile is the usual [Options.Open]. It refuses a device or a pipe, which might never end.
func OpenFile(path string) (io.ReadCloser, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.Open(path)
}

// readRoot returns the schema of the body, having read all that it refers to.
func (r *reader) readRoot(in io.Reader, path, pointer string) (*schema, error) {
	top, err := r.addFile(in, path, unstated)
	if err != nil {
		return nil, err
	}
	fragment := strings.TrimPrefix(pointer, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	at, err := top.resource.find(fragment)
	if err != nil {
		return nil, fmt.Errorf("--pointer: %w", err)
	}
	root := r.schemaAt(at)
	for i := 0; i < len(r.queue); i++ { //nolint:intrange // the list grows meanwhile
		if err := r.fill(r.queue[i]); err != nil {
			return nil, err
		}
	}
	return root, checkProgress(r.queue)
}

func (r *reader) addFile(in io.Reader, path string, assumed draft) (*value, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	top, err := parseFile(in, path, r.inputLeft)
	if err != nil {
		return nil, err
	}
	r.inputLeft -= len(top.file.text)
	r.files[absolute] = top
	location := &url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")}
	whole := &resource{root: top, url: location, draft: assumed, anchors: map[string]*value{}}
	r.resources[location.String()] = whole
	return top, r.index(top, whole, true)
}

// index finds the identifiers and anchors in v. An object is a schema unless its keys are names.
func (r *reader) index(v *value, within *resource, isSchema bool) error {
	if isSchema && v.kind == objectKind {
		var err error
		if within, err = r.identify(v, within); err != nil {
			return err
		}
	}
	v.resource = within
	for _, child := range v.children {
		holdsSchema := true
		if isSchema && v.kind == objectKind {
			holdsSchema = !namedSchemaKeywords[child.key]
		}
		if isSchema && dataKeywords[child.key] {
			adopt(child, within)
		} else if err := r.index(child, within, holdsSchema); err != nil {
			return err
		}
	}
	return nil
}

// adopt is index for data, in which an $id means nothing. A pointer may still lead there.
func adopt(v *value, within *resource) {
	v.resource = within
	for _, child := range v.children {
		adopt(child, within)
	}
}

// identify records the names of a schema, and returns the resource that it lies in or starts.
func (r *reader) identify(v *value, within *resource) (*resource, error) {
	version := within.draft
	if named := v.byKey["$schema"]; named != nil && named.kind == stringKind {
		_, name, _ := strings.Cut(strings.TrimSuffix(named.text, "#"), "://")
		var known bool
		if version, known = draftsByURL[name]; !known {
			return nil, named.errorf("unknown $schema %s; drafts 4, 6, 7, 2019-09 and 2020-12 can be read", source.Quote(named.text))
		}
	}
	if v == within.root {
		within.draft = version
	}
	id := v.byKey["$id"]
	if version == draft4 {
		id = v.byKey["id"]
	}
	hiddenByRef := version <= draft7 && v.byKey["$ref"] != nil
	if id != nil && id.kind == stringKind && !hiddenByRef {
		location, err := within.url.Parse(id.text)
		if err != nil {
			return nil, id.errorf("%s is not a URI", id.key)
		}
		anchor := location.Fragment
		location.Fragment, location.RawFragment = "", ""
		if v == within.root {
			within.url = location
		} else if *location != *within.url {
			within = &resource{root: v, url: location, draft: version, anchors: map[string]*value{}}
		}
		if r.resources[location.String()] == nil {
			r.resources[location.String()] = within
		}
		within.anchors[anchor] = v
	}
	for _, keyword := range []string{"$anchor", "$dynamicAnchor"} {
		if anchor := v.byKey[keyword]; anchor != nil && anchor.kind == stringKind {
			within.anchors[anchor.text] = v
		}
	}
	return within, nil
}

// find returns what a pointer or an anchor names.
func (res *resource) find(fragment string) (*value, error) {
	if fragment == "" || fragment[0] == '/' {
		return res.root.follow(fragment)
	}
	if v := res.anchors[fragment]; v != nil {
		return v, nil
	}
	return nil, fmt.Errorf("there is no anchor %s, and a pointer starts with #/", source.Quote(fragment))
}

// resolve returns the target of a $ref, or nil if that is not on this machine.
func (r *reader) resolve(ref *value) (*value, error) {
	written, err := url.Parse(ref.text)
	if err != nil {
		return nil, ref.errorf("$ref is not a URI")
	}
	target := ref.resource
	if !strings.HasPrefix(ref.text, "#") {
		location := ref.resource.url.ResolveReference(written)
		location.Fragment, location.RawFragment = "", ""
		target = r.resources[location.String()]
	}
	if target == nil {
		if target, err = r.loadBeside(ref, written); target == nil {
			return nil, err
		}
	}
	v, err := target.find(written.Fragment)
	if err != nil {
		return nil, ref.errorf("$ref leads nowhere: %v", err)
	}
	return v, nil
}

// loadBeside reads the file that a relative reference names. Schemas that are published under
// a URL are kept in folders of the same layout, so the $id plays no part.
func (r *reader) loadBeside(ref *value, written *url.URL) (*resource, error) {
	if r.open == nil || written.Scheme != "" || written.Host != "" || written.Path == "" || written.Path[0] == '/' {
		return nil, nil
	}
	path := filepath.Join(filepath.Dir(ref.file.path), filepath.FromSlash(written.Path))
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if top := r.files[absolute]; top != nil {
		return top.resource, nil
	}
	in, err := r.open(path)
	if errors.Is(err, fs.ErrNotExist) && ref.resource.url.Scheme != "file" {
		return nil, nil
	}
	if err != nil {
		return nil, ref.errorf("$ref leads nowhere: %v", err)
	}
	defer in.Close()
	top, err := r.addFile(in, path, ref.resource.draft)
	if err != nil {
		return nil, err
	}
	return top.resource, nil
}

// suggestPointer is for a root that declares nothing, perhaps because the file only holds parts.
func (r *reader) suggestPointer(root *schema) {
	for _, pointer := range []string{"/definitions", "/$defs", "/components/schemas"} {
		if parts, err := root.at.follow(pointer); err == nil && len(parts.children) > 0 {
			r.hint = fmt.Sprintf("The top of the file names no property. Choose a part, as in --pointer '%s'", parts.children[0].pointer())
		}
	}
}

func (r *reader) warnings() (lines []string) {
	if r.hint != "" {
		lines = append(lines, r.hint)
	}
	if len(r.unfollowed) > 0 {
		lines = append(lines, "Not fetched, so any value passes: $ref "+listSome(r.unfollowed))
	}
	if len(r.besideRef) > 0 {
		lines = append(lines, "Ignored beside a $ref, as this draft demands: "+listSome(r.besideRef))
	}
	if len(r.unknownKeywords) > 0 {
		lines = append(lines, "Ignored, as no keywords of this draft: "+listSome(r.unknownKeywords))
	}
	return lines
}
