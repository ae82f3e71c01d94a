// Package notify tells the operator something, through the one URL that they
// gave. A Sender makes one attempt. An Outbox keeps messages on disk, and tries
// again until they arrive.
package notify

import (
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// A Kind says what a message is about, and so how urgent it is.
type Kind string

// The kinds of message.
const (
	Problem  Kind = "problem"
	Recovery Kind = "recovery"
	Approval Kind = "approval"
	Test     Kind = "test"
)

// A Message is one notification. Its JSON form is the body of the json format.
type Message struct {
	// ID is the same whenever the same event is told, so that it is told once.
	ID    string    `json:"id"`
	Kind  Kind      `json:"kind"`
	Time  time.Time `json:"time"`
	Title string    `json:"title"`
	// Text is plain lines. It may quote a log, so nothing in it is trusted.
	Text string `json:"text"`
	// Link is an address of our own that a tap should open. It is never cut.
	Link string `json:"link,omitempty"`
	// Env, Project and Code let a program route the message.
	Env     string `json:"env,omitempty"`
	Project string `json:"project,omitempty"`
	Code    string `json:"code,omitempty"`
	// Expires is when the message is no longer worth delivering. Zero is a day after Time.
	Expires time.Time `json:"expires,omitzero"`
}

// Limits in bytes that hold for every format. A text within so many bytes is
// also within so many characters, however a service counts those.
const (
	maxTitleBytes = 150 // Slack's header block has the tightest limit.
	maxTextBytes  = 8000
)

// cleaned returns the message as masked plain text of bounded size. Masking
// comes after cleaning, which can join the parts of a secret, and before
// cutting, which can leave half of one unrecognisable.
func (m Message) cleaned(mask func(string) string) Message {
	line := func(text string) string {
		return cut(strings.Join(strings.Fields(mask(plain(text))), " "), maxTitleBytes)
	}
	m.Title, m.Env, m.Project, m.Code = line(m.Title), line(m.Env), line(m.Project), line(m.Code)
	m.Text = cut(strings.TrimSpace(mask(plain(m.Text))), maxTextBytes)
	return m
}

// plain drops terminal escapes, control characters, and the invisible
// characters that reorder text. Line feeds stay.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return r
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Cf):
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// cut shortens text to at most limit bytes, between characters.
func cut(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit-len(ellipsis), 0)], "") + ellipsis
}

// textWithLink returns the text and then the link, together within limit bytes.
func (m Message) textWithLink(limit int) string {
	if m.Link == "" {
		return cut(m.Text, limit)
	}
	return cut(m.Text, limit-len(m.Link)-1) + "\n" + m.Link
}
