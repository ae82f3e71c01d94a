package policy

import (
	"maps"
	"slices"
)

// SecretFor returns the first declared secret, by name, that may go to a host. It is empty if there is none.
func (r *request) SecretFor(host string) (string, error) {
	declared := r.engine.cfg.Credentials
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if declared[name].goesTo(host) {
			return r.Credential("secret:"+name, host)
		}
	}
	return "", nil
}
