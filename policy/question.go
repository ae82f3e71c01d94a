package policy

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"

	"github.com/rarcane-go/rarcane/arcane"
)

const (
	questionTTL = 5 * time.Minute
	// maxQuestionBytes keeps a question readable in a dialog.
	maxQuestionBytes = 4000
)

// A Question is the error of a call that needs confirmation, from a transport
// that can ask. The transport shows Message to a person and makes the same call
// again with their Answer. If it cannot, Refusal is the result.
type Question struct {
	Message string
	// State is signed, expires, works once, and is bound to the caller, the
	// arguments and the targets.
	State   string
	Refusal *arcane.Error
}

func (q *Question) Error() string { return q.Refusal.Error() }
func (q *Question) Unwrap() error { return q.Refusal }

// An Answer is what a client says a person replied. Only an accepted, exact
// "yes" with the Question's State confirms.
type Answer struct {
	State    string
	Accepted bool
	Text     string
}

func (a *Answer) isYes() bool { return a != nil && a.Accepted && a.Text == "yes" }

// ask returns the refusal of an unconfirmed change, as a Question if one can be put.
func (r *request) ask(ctx context.Context, reasons []string) error {
	preview, err := r.preview(ctx)
	if err != nil {
		return err
	}
	refusal := arcane.Errorf(arcane.ConfirmationRequired, "%s needs confirmation, because %s", r.op.Name, strings.Join(reasons, ", and ")).
		WithHint("Nothing was changed. Show the preview to the user; if they agree, call again with params.confirm set to true.").With("preview", preview)
	if r.call.Answer != nil {
		return refusal.WithHint("The question was not answered with a valid yes, and nothing was changed. Ask the user before you call again with params.confirm.")
	}
	if !r.call.CanAsk {
		return refusal
	}
	shown := fit(r.mask().JSON(preview), maxQuestionBytes, "Make the call with params.dryRun to see the rest.", 0)
	_ = shown.Indent(jsontext.WithIndent("  ")) // It is valid JSON.
	return &Question{
		Message: r.mask().Text(refusal.Message) + ".\n\n" + string(shown) + "\n\nType yes to go ahead.",
		State:   r.engine.questions.sign(r.fingerprint()),
		Refusal: refusal,
	}
}

// questions signs states with a key that lives as long as the process, so a
// restart, which forgets the spent states, voids them all.
type questions struct {
	key   []byte
	mu    sync.Mutex
	spent map[string]time.Time
}

func newQuestions() *questions {
	return &questions{key: []byte(rand.Text() + rand.Text()), spent: map[string]time.Time{}}
}

// subject hides the fingerprint, which is a plain hash of the params.
func (q *questions) subject(fingerprint [sha256.Size]byte) string {
	mac := hmac.New(sha256.New, q.key)
	mac.Write(fingerprint[:])
	return hex.EncodeToString(mac.Sum(nil))
}

func (q *questions) sign(fingerprint [sha256.Size]byte) string {
	claims := jwt.RegisteredClaims{ID: rand.Text(), Subject: q.subject(fingerprint), ExpiresAt: jwt.NewNumericDate(time.Now().Add(questionTTL))}
	state, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(q.key) // HMAC with a byte key cannot fail.
	return state
}

// spend reports whether state is good for this call, and uses it up.
func (q *questions) spend(state string, fingerprint [sha256.Size]byte) bool {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(state, &claims, func(*jwt.Token) (any, error) { return q.key, nil },
		jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired(), jwt.WithSubject(q.subject(fingerprint)))
	if err != nil {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, used := q.spent[claims.ID]; used {
		return false
	}
	maps.DeleteFunc(q.spent, func(_ string, expires time.Time) bool { return time.Since(expires) > time.Minute })
	q.spent[claims.ID] = claims.ExpiresAt.Time
	return true
}
