package auth

const redacted = "***REDACTED***"

// A Secret holds a credential so that no format verb, logger or encoder can
// print it. The zero value is the absent secret.
type Secret struct {
	// A func, because fmt prints an unexported string field of an enclosing
	// struct without asking its methods, and prints a func as an address.
	value func() string
}

// NewSecret wraps value. The empty string gives the absent secret.
func NewSecret(value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{func() string { return value }}
}

// Reveal returns the credential itself.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return s.value()
}

// IsSet reports whether there is a credential.
func (s Secret) IsSet() bool { return s.value != nil }

// String returns a placeholder.
func (Secret) String() string { return redacted }

// MarshalText returns a placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
