package cli

import (
	"bytes"
	"io"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/rarcane-go/rarcane/arcane/mask"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/term"
)

func newMasker(s *config.Settings) *mask.Masker {
	var secrets []string
	for _, secret := range s.Secrets() {
		secrets = append(secrets, secret.Reveal())
	}
	return mask.New(s.Engine.HarmlessKeys, secrets...)
}

// newLogger masks each line after it is encoded, so that no field type and no
// call site can get around it.
func newLogger(s *config.Settings, to *term.Screen) *zap.Logger {
	masker := newMasker(s)
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime, encoding.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder, out := zapcore.NewJSONEncoder(encoding), filteredLines{to, masker.JSON}
	if s.LogFormat == "console" || s.LogFormat == "auto" && to.IsTerminal() {
		encoding.EncodeTime, encoding.EncodeLevel = zapcore.TimeEncoderOfLayout("15:04:05"), zapcore.CapitalLevelEncoder
		encoding.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(encoding)
		out.filter = func(line []byte) []byte { return []byte(term.Clean(masker.Text(string(line)))) }
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), s.LogLevel))
}

// startLog returns a server's log, or every reason why it may not start.
func (a *app) startLog(s *config.Settings, loadErr error) (*zap.Logger, error) {
	if problems := daemonProblems(s, loadErr); problems != nil {
		a.warn(s.Warnings)
		return nil, problems
	}
	log := newLogger(s, a.err)
	for _, warning := range s.Warnings {
		log.Warn(warning.Message, zap.String("setting", warning.Setting), zap.String("fix", warning.Fix))
	}
	return log, nil
}

// filteredLines relies on zap writing one whole entry at a time.
type filteredLines struct {
	to     io.Writer
	filter func([]byte) []byte
}

func (f filteredLines) Write(entry []byte) (int, error) {
	_, err := f.to.Write(append(f.filter(bytes.TrimSuffix(entry, []byte("\n"))), '\n'))
	return len(entry), err
}
