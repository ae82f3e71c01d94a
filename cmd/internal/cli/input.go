package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

// maxInput matches the largest request that the daemon takes by default.
const maxInput = 1 << 20

// readText reads a file that a flag names, or stdin for "-".
func (a *app) readText(file string) (string, error) {
	var from io.Reader = a.in
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", usageError{err}
		}
		defer f.Close()
		from = f
	}
	data, err := io.ReadAll(io.LimitReader(from, maxInput+1))
	if err != nil {
		return "", usageError{err}
	}
	if len(data) > maxInput {
		return "", usagef("%s is over the limit of 1 MiB", file)
	}
	text, err := config.Text(data)
	if err != nil || !utf8.ValidString(text) {
		return "", usagef("%s is not UTF-8 text; save it as that", file)
	}
	return text, nil
}

func (a *app) readSecret(flag, file string) (auth.Secret, error) {
	if file == "-" {
		text, err := a.readText(file)
		return auth.NewSecret(config.Unquote(text)), err
	}
	secret, err := auth.ReadSecretFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		// The path is not shown: it may be the secret itself.
		return secret, usagef("%s names no file; give the path of one, or - for stdin", flag)
	}
	return auth.NewSecret(config.Unquote(secret.Reveal())), err
}
