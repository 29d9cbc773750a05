package typesys

import (
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/jpmq/jpmq/internal/grammar"
)

var parser = grammar.New[typeSyntax]()

type typeSyntax struct {
	Name   grammar.Name  `parser:"'DEFINE' 'MESSAGETYPE' @@"`
	Parent *grammar.Name `parser:"( 'EXTENDS' @@ )? ';'"`
	Parts  []partSyntax  `parser:"@@* 'END' ';'"`
}

type partSyntax struct {
	Node  *nodeSyntax     `parser:"  'NODE' @@"`
	Root  *grammar.Name   `parser:"| 'ROOT' @@ ';'"`
	Check *grammar.Phrase `parser:"| 'CHECK' @@ ';'"`
}

// No word is reserved: END, NODE, ROOT and CHECK are fields when a colon follows.
type nodeSyntax struct {
	Name   grammar.Name  `parser:"@@"`
	Open   bool          `parser:"@'OPEN'? ';'"`
	Fields []fieldSyntax `parser:"( (?! ('END' | 'NODE' | 'ROOT' | 'CHECK') (?! ':')) @@ )* 'END' ';'"`
}

// The layers are a list and not a recursion, so that no text can exhaust the stack.
type fieldSyntax struct {
	Name     grammar.Name   `parser:"@@ ':'"`
	Optional bool           `parser:"@'OPTIONAL'?"`
	Layers   []layerSyntax  `parser:"@@*"`
	Target   *grammar.Name  `parser:"( 'REFERENCE' 'TO' @@"`
	Bounds   *boundsSyntax  `parser:"  @@?"`
	Scalar   string         `parser:"| @('INTEGER' | 'REAL' | 'DECIMAL' | 'STRING' | 'BOOLEAN' | 'BINARY' | 'IDENT' | 'ANY')"`
	Date     bool           `parser:"| @'DATE'"`
	Unit     string         `parser:"  ( 'IN' @('SECONDS' | 'MILLISECONDS' | 'MICROSECONDS') )?"`
	Values   []grammar.Text `parser:"| 'ENUM' '(' @@ ( ',' @@ )* ')' ) ';'"`
}

type layerSyntax struct {
	Keyword       string `parser:"@('LIST' | 'MAP') 'OF'"`
	OptionalItems bool   `parser:"@'OPTIONAL'?"`
}

type boundsSyntax struct {
	Pos lexer.Position
	Min string `parser:"'[' @Number '..'"`
	Max string `parser:"@(Number | '*') ']'"`
}
