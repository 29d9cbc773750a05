package defs

import (
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/jpmq/jpmq/internal/grammar"
)

var parser = grammar.New[definitionSyntax]()

type definitionSyntax struct {
	Type     *typeSyntax     `parser:"'DEFINE' ( 'MESSAGETYPE' @@"`
	Queue    *queueSyntax    `parser:"         | 'QUEUE' @@"`
	Topic    *queueSyntax    `parser:"         | 'TOPIC' @@"`
	View     *viewSyntax     `parser:"         | 'VIEW' @@"`
	Defaults *defaultsSyntax `parser:"         | 'DEFAULTS' @@ )"`
}

// Package typesys has the grammar of the rest.
type typeSyntax struct {
	Name   grammar.Name  `parser:"@@"`
	Parent *grammar.Name `parser:"( 'EXTENDS' @@ )?"`
	Rest   remainder     `parser:"@@"`
}

type queueSyntax struct {
	Name    grammar.Name  `parser:"@@ ';'"`
	Clauses []queueClause `parser:"( @@ ';' )* 'END' ';'"`
}

type queueClause struct {
	From   *fromSyntax   `parser:"  'FROM' @@"`
	Accept *acceptSyntax `parser:"| 'ACCEPT' @@"`
	Set    *setSyntax    `parser:"| 'SET' @@"`
}

type fromSyntax struct {
	Pos     lexer.Position
	Topic   *grammar.Name   `parser:"( @@"`
	Pattern *grammar.Text   `parser:"| @@ )"`
	Where   *grammar.Phrase `parser:"( 'WHERE' @@ )?"`
}

type defaultsSyntax struct {
	Pattern grammar.Text `parser:"@@ ';'"`
	Sets    []setSyntax  `parser:"( 'SET' @@ ';' )* 'END' ';'"`
}

type acceptSyntax struct {
	Type     grammar.Name    `parser:"@@"`
	Priority *grammar.Phrase `parser:"( 'PRIORITY' @@ )?"`
}

type setSyntax struct {
	Option grammar.Name   `parser:"@@ '='"`
	Value  grammar.Phrase `parser:"@@"`
}

type viewSyntax struct {
	Name    grammar.Name `parser:"@@ ';'"`
	Clauses []viewClause `parser:"( @@ ';' )* 'END' ';'"`
}

type viewClause struct {
	Pos  lexer.Position
	From *grammar.Name   `parser:"  'FROM' @@"`
	Type *grammar.Name   `parser:"| 'TYPE' @@"`
	SP   *grammar.Phrase `parser:"| 'SP' @@"`
	OF   *grammar.Phrase `parser:"| 'OF' @@"`
}

// A remainder is everything up to the end of the definition.
type remainder struct{}

// Parse implements participle.Parseable.
func (*remainder) Parse(lex *lexer.PeekingLexer) error {
	for !lex.Peek().EOF() {
		lex.Next()
	}
	return nil
}
