// Package jwt tells a JSON Web Token from a password, for the broker and its commands alike.
package jwt

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Is reports whether a text has the form of a signed token: three parts, of which the
// first names an algorithm. It says nothing of whether the token is good.
func Is(text string) bool {
	if strings.Count(text, ".") != 2 {
		return false
	}
	encoded, _, _ := strings.Cut(text, ".")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	var header struct {
		Algorithm string `json:"alg"`
	}
	return err == nil && json.Unmarshal(decoded, &header) == nil && header.Algorithm != ""
}
