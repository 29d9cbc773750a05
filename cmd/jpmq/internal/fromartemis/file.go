package fromartemis

import (
	"encoding/xml"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jpmq/jpmq/typesys/source"
)

// An element is a part of the file, whatever its namespace.
type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []*element `xml:",any"`
	Text       string     `xml:",chardata"`
}

func (e *element) name() string { return e.XMLName.Local }

func (e *element) attribute(name string) string {
	for _, a := range e.Attributes {
		if a.Name.Local == name && a.Name.Space == "" {
			return a.Value
		}
	}
	return ""
}

// all returns the children with a name.
func (e *element) all(name string) (found []*element) {
	for _, child := range e.Children {
		if child.name() == name {
			found = append(found, child)
		}
	}
	return found
}

// fields returns the attributes and the children as texts by their names. A filter's text is in an attribute.
func (e *element) fields() fields {
	f := fields{}
	for _, a := range e.Attributes {
		if a.Name.Space == "" && a.Name.Local != "xmlns" {
			f[a.Name.Local] = a.Value
		}
	}
	for _, child := range e.Children {
		f[child.name()] = child.attribute("string") + strings.TrimSpace(child.Text)
	}
	return f
}

func parse(src source.Span) (*element, error) {
	if !strings.HasPrefix(strings.TrimSpace(src.Text), "<") {
		return nil, src.Errorf(0, "expected XML, as in Artemis's etc/broker.xml")
	}
	decoder := xml.NewDecoder(strings.NewReader(src.Text))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // it is UTF-8 by now
	var root element
	err := decoder.Decode(&root)
	if err == nil {
		err = expectEnd(decoder)
	}
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		err = errors.New(syntax.Msg)
	}
	if err != nil {
		return nil, src.Errorf(min(int(decoder.InputOffset()), src.End), "not valid XML: %v", err)
	}
	return &root, nil
}

func expectEnd(decoder *xml.Decoder) error {
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if _, ok := token.(xml.StartElement); ok {
			return errors.New("there is a second root element")
		}
	}
}

// maxIncludes also ends a cycle.
const maxIncludes = 1000

// include puts other files in the place of XInclude elements.
func (im *importer) include(e *element, dir string) error {
	var children []*element
	for _, child := range e.Children {
		childDir := dir
		if child.name() == "include" && strings.HasSuffix(child.XMLName.Space, "/XInclude") {
			href := child.attribute("href")
			path := im.resolve(href, dir)
			im.includes++
			if im.includes > maxIncludes {
				return errors.New("the files include more than 1,000 others, or each other")
			}
			src, err := im.open(path)
			if err != nil {
				im.plan.Notef("the included file %s is left out: %v", source.Quote(href), err)
				continue
			}
			if child, err = parse(src); err != nil {
				return err
			}
			childDir = filepath.Dir(path)
		}
		if err := im.include(child, childDir); err != nil {
			return err
		}
		children = append(children, child)
	}
	e.Children = children
	return nil
}

// resolve takes the imported file to lie in the etc folder of its instance.
func (im *importer) resolve(href, dir string) string {
	href = strings.TrimPrefix(href, "file:")
	for prefix, folder := range map[string]string{"${artemis.instance.etc}": im.dir, "${artemis.instance}": filepath.Join(im.dir, "..")} {
		if rest, ok := strings.CutPrefix(href, prefix); ok {
			return filepath.Join(folder, rest)
		}
	}
	if filepath.IsAbs(href) {
		return href
	}
	return filepath.Join(dir, href)
}

var placeholder = regexp.MustCompile(`\$\{([^:}]*)(:[^}]*)?\}`)

// substitute replaces each ${property:default} by its default, since the broker's environment is not here.
func (im *importer) substitute(e *element) {
	replace := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(found string) string {
			parts := placeholder.FindStringSubmatch(found)
			if parts[2] == "" {
				im.plan.Notef("the value of the property %s is not known here; put it in the file", source.Quote(parts[1]))
				return found
			}
			im.plan.Notef("the property %s is taken to have its default, %s", source.Quote(parts[1]), source.Quote(parts[2][1:]))
			return parts[2][1:]
		})
	}
	e.Text = replace(e.Text)
	for i, a := range e.Attributes {
		e.Attributes[i].Value = replace(a.Value)
	}
	for _, child := range e.Children {
		im.substitute(child)
	}
}
