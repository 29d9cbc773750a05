package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/xdg-go/scram"
)

const (
	// iterations is the least that RFC 7677 advises. The broker pays it on each
	// PLAIN login, so more would slow a crowd of clients that reconnect at once.
	iterations      = 4096
	maxIterations   = 1 << 20
	saltSize        = 16
	keySize         = sha256.Size
	maxPasswordSize = 1024
)

// A verifier is the SCRAM-SHA-256 form of a password. It checks PLAIN too.
type verifier struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

func newVerifier(password string) (*verifier, error) {
	salt := randomBytes(saltSize)
	keys, err := deriveKeys(password, scram.KeyFactors{Salt: string(salt), Iters: iterations})
	if err != nil {
		return nil, err
	}
	return &verifier{Salt: salt, Iterations: iterations, StoredKey: keys.StoredKey, ServerKey: keys.ServerKey}, nil
}

func deriveKeys(password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	if password == "" || len(password) > maxPasswordSize || !utf8.ValidString(password) || strings.ContainsRune(password, 0) {
		return scram.StoredCredentials{}, fmt.Errorf("a password must be 1 to %d bytes of UTF-8 with no NUL", maxPasswordSize)
	}
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// SASLprep refuses characters newer than Unicode 3.2, such as emoji.
		// Hashed as they stand, they still work with PLAIN.
		if client, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return scram.StoredCredentials{}, err
		}
	}
	return client.GetStoredCredentialsWithError(factors)
}

func (v *verifier) wellFormed() bool {
	return len(v.Salt) == saltSize && v.Iterations >= iterations && v.Iterations <= maxIterations &&
		len(v.StoredKey) == keySize && len(v.ServerKey) == keySize
}

func (v *verifier) credentials() scram.StoredCredentials {
	return scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(v.Salt), Iters: v.Iterations},
		StoredKey:  v.StoredKey,
		ServerKey:  v.ServerKey,
	}
}

func (v *verifier) accepts(password string) bool {
	keys, err := deriveKeys(password, v.credentials().KeyFactors)
	return err == nil && hmac.Equal(keys.StoredKey, v.StoredKey)
}

// verifierFor returns the verifier of a user's password. For a name that has
// none it returns a decoy, which looks the same from outside, costs the same to
// check, and accepts nothing.
func (r *roster) verifierFor(name string) *verifier {
	mac := hmac.New(sha256.New, r.stored.DecoyKey)
	mac.Write([]byte(name))
	decoy := &verifier{Salt: mac.Sum(nil)[:saltSize], Iterations: iterations, StoredKey: randomBytes(keySize), ServerKey: randomBytes(keySize)}
	if a := r.users[name]; a != nil && a.verifier != nil {
		return a.verifier
	}
	return decoy
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
