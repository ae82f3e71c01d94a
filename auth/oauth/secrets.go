package oauth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
)

var encode = base64.RawURLEncoding.EncodeToString

// newSecret returns 256 random bits, as 43 characters.
func newSecret() string {
	bits := make([]byte, 32)
	rand.Read(bits)
	return encode(bits)
}

// hash is how a secret is stored. Each is random, so a fast hash is enough.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func matches(secret string, stored []byte) bool { return hmac.Equal(hash(secret), stored) }

// derive returns a secret that only a holder of key can work out.
func derive(key, purpose, from string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(purpose + " " + from))
	return encode(mac.Sum(nil))
}
