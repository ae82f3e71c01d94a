package oauth

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

// A keyring follows the key file, which another process may rotate.
type keyring struct {
	file keyFile
	// overlap is how long a retired key still verifies: until its last token has expired.
	overlap time.Duration
	log     *zap.Logger
	now     func() time.Time

	mu      sync.Mutex
	set     keySet
	read    time.Time
	failing bool
}

func openKeyring(file keyFile, accessTTL time.Duration, log *zap.Logger, now func() time.Time) (*keyring, error) {
	set, err := file.read()
	if errors.Is(err, fs.ErrNotExist) {
		if err = file.renew(false, now()); err == nil {
			set, err = file.read()
		}
	}
	return &keyring{file: file, overlap: accessTTL + time.Minute, log: log, now: now, set: set}, err
}

// current returns the keys in force. While the file cannot be read, the old ones stay.
func (k *keyring) current() keySet {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.now()
	if now.Sub(k.read) < staleAfter {
		return k.set
	}
	set, err := k.file.read()
	if err != nil {
		if !k.failing {
			k.log.Error("cannot read the OAuth signing keys; the old ones stay", zap.Error(err))
		}
		set = keySet{k.set.signing, slices.Clone(k.set.verifying)}
	}
	set.verifying = slices.DeleteFunc(set.verifying, func(key publicKey) bool {
		return !key.retired.IsZero() && now.Sub(key.retired) > k.overlap
	})
	k.set, k.read, k.failing = set, now, err != nil
	return set
}
