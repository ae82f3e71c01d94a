package shell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// token matches an operator, a word with its quotes, or one stray character.
var token = regexp.MustCompile(`(?s)&&|\|\||[;\n]|[12]?>&[12]|[12]?>>?|` +
	`(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|\\.|[^\s;&|<>()'"\\])+|\S`)

var (
	redirection = regexp.MustCompile(`^([12]?)(>>?|>&)([12]?)$`)
	closers     = []string{"do", "done", "then", "else", "fi"}
)

// lap is what one turn of a loop costs, so that a loop without a sleep still lets time pass.
const lap = time.Millisecond

type parser struct {
	tokens []string
	err    error
}

func parse(script string) (step, error) {
	p := &parser{tokens: token.FindAllString(script, -1)}
	body := p.list()
	if len(p.tokens) > 0 {
		p.unexpected()
	}
	return body, p.err
}

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	t := p.peek()
	if t != "" {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) take(words ...string) bool {
	return slices.Contains(words, p.peek()) && p.next() != ""
}

func (p *parser) unexpected() {
	if p.err == nil {
		p.err = fmt.Errorf("syntax error: the simulated shell did not expect %q", p.peek())
	}
	p.tokens = nil
}

func (p *parser) expect(word string) {
	if !p.take(word) {
		p.unexpected()
	}
}

// between parses a list of commands enclosed by two keywords.
func (p *parser) between(open, shut string) step {
	p.expect(open)
	body := p.list()
	p.expect(shut)
	return body
}

func (p *parser) list() step {
	var steps []step
	for p.peek() != "" && !slices.Contains(closers, p.peek()) {
		switch {
		case p.take(";", "\n"):
		case p.take("&&"):
			steps = append(steps, branch(p.command(), nothing))
		case p.take("||"):
			steps = append(steps, branch(nothing, p.command()))
		default:
			steps = append(steps, p.command())
		}
	}
	return func(x *Process) { x.then(steps...) }
}

func (p *parser) command() step {
	switch {
	case p.take("while"):
		test, body := p.list(), p.between("do", "done")
		var loop step
		again := func(x *Process) { x.Clock = x.Clock.Add(lap); x.then(body, loop) }
		loop = func(x *Process) { x.then(test, branch(again, succeed)) }
		return loop
	case p.take("for"):
		name := p.next()
		p.expect("in")
		words := p.words()
		p.take(";", "\n")
		body := p.between("do", "done")
		return func(x *Process) {
			for _, value := range slices.Backward(x.expand(words)) {
				x.then(func(x *Process) { x.env[name] = value }, body)
			}
		}
	case p.take("if"):
		test := p.list()
		p.expect("then")
		yes, no := p.list(), step(succeed)
		if p.take("else") {
			no = p.list()
		}
		p.expect("fi")
		return func(x *Process) { x.then(test, branch(yes, no)) }
	}
	words := p.words()
	if len(words) == 0 {
		p.unexpected()
	}
	return func(x *Process) { x.simple(words) }
}

func (p *parser) words() []string {
	var words []string
	for !slices.Contains([]string{"", ";", "\n", "&&", "||"}, p.peek()) {
		if len(p.peek()) == 1 && strings.ContainsAny(p.peek(), `&|<()'"`) {
			p.unexpected()
		}
		words = append(words, p.next())
	}
	return words
}

func nothing(*Process)   {}
func succeed(x *Process) { x.Status = 0 }

func branch(onSuccess, onFailure step) step {
	return func(x *Process) {
		if x.Status == 0 {
			x.then(onSuccess)
		} else {
			x.then(onFailure)
		}
	}
}

var (
	quoted       = regexp.MustCompile(`(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\([^()]*\)|[^'"\\]+`)
	substitution = regexp.MustCompile(`\\["$\\]|\$\([^()]*\)|\$\{\w+\}|\$\w+`)
)

// expand removes quotes, and substitutes variables and commands. Only unquoted words are split.
func (x *Process) expand(words []string) []string {
	var argv []string
	for _, word := range words {
		text := quoted.ReplaceAllStringFunc(word, func(part string) string {
			switch part[0] {
			case '\'':
				return part[1 : len(part)-1]
			case '\\':
				return part[1:]
			case '"':
				part = part[1 : len(part)-1]
			}
			return substitution.ReplaceAllStringFunc(part, x.substitute)
		})
		if strings.ContainsAny(word, `'"\=`) {
			argv = append(argv, text)
		} else {
			argv = append(argv, strings.Fields(text)...)
		}
	}
	return argv
}

func (x *Process) substitute(text string) string {
	switch {
	case text[0] == '\\':
		return text[1:]
	case text[1] == '(':
		output, _ := Run([]string{"sh", "-c", text[2 : len(text)-1]}, x.environ(), x.files, x.Clock, time.Second)
		return strings.TrimRight(output, "\n")
	}
	return x.env[strings.Trim(text, "${}")]
}
