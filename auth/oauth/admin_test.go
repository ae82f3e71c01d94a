package oauth

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/auth"
)

func TestRevokingEndsCodesAndSignInsUnderWay(t *testing.T) {
	r := newRig(t)
	boss, helper, code := r.signIn(admin), r.signIn(reader), r.code()
	if ended, err := r.cfg.Files.RevokeUser(strings.ToUpper(reader)); ended != 1 || err != nil {
		t.Fatalf("%d ended: %v", ended, err)
	}
	r.wantScopes(helper.Access, 0)
	r.wantError(r.redeem(code), 400, "invalid_grant")
	r.wantScopes(boss.Access, readWrite)

	toCallback := r.Follow(r.Allow(r.Get(r.link()), "all"))
	if ended, err := r.cfg.Files.RevokeClient(r.client); ended != 1 || err != nil {
		t.Fatalf("%d ended: %v", ended, err)
	}
	r.advance(staleAfter)
	r.wantScopes(boss.Access, 0)
	r.wantError(r.refresh(boss.Refresh), 401, "invalid_client")
	r.wantPage(r.Follow(toCallback), 403, stale)
}

func (r *rig) keyIDs() (ids []string) {
	for _, key := range decode[map[string][]jwk](r, r.Get(r.url("/jwks")), 200)["keys"] {
		ids = append(ids, key.ID)
	}
	return ids
}

func TestARetiredKeyLastsAsLongAsItsTokens(t *testing.T) {
	r := newRig(t)
	old, oldID := r.signIn(admin), r.keyIDs()[0]
	file := keyFile(r.cfg.Files.Keys)
	r.must(file.renew(true, r.now()))
	r.must(file.renew(true, r.now()))
	r.advance(r.cfg.AccessTTL - time.Second)
	r.wantScopes(old.Access, readWrite)
	if ids := r.keyIDs(); len(ids) != 3 || ids[2] != oldID {
		t.Errorf("the keys are %v, want two before %s", ids, oldID)
	}
	if text, err := os.ReadFile(string(file)); err != nil || strings.Count(string(text), "BEGIN EC PRIVATE KEY") != 1 {
		t.Errorf("a retired private key is kept (%v)", err)
	}

	renewed := r.tokens(r.refresh(old.Refresh))
	r.advance(2 * time.Minute)
	r.wantScopes(renewed.Access, readWrite)
	if ids := r.keyIDs(); len(ids) != 1 || ids[0] == oldID {
		t.Errorf("the keys are %v", ids)
	}
}

func TestAKeyFileThatCannotBeUsedIsNeverReplaced(t *testing.T) {
	r := newRig(t)
	held := r.signIn(reader)
	for content, says := range map[string]string{
		"another program's key":        "not a key file",
		keyFileTitle + "2\n":           "upgrade rarcane",
		keyFileTitle + "1\ncut short…": "damaged",
	} {
		r.must(os.WriteFile(r.cfg.Files.Keys, []byte(content), 0o600))
		_, onStart := Open(r.cfg)
		_, onRotate := r.cfg.Files.RotateKey()
		for _, err := range []error{onStart, onRotate} {
			if err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("%q gives %v", content, err)
			}
		}
		if after, _ := os.ReadFile(r.cfg.Files.Keys); string(after) != content {
			t.Errorf("%q was overwritten", content)
		}
		r.advance(staleAfter)
		r.wantScopes(held.Access, auth.Read)
	}
	if n := r.logs.FilterMessageSnippet("the old ones stay").Len(); n != 1 {
		t.Errorf("the running server complained %d times", n)
	}

	r.must(os.Remove(r.cfg.Files.Keys))
	r.restart()
	r.wantScopes(held.Access, 0)
	r.wantScopes(r.tokens(r.refresh(held.Refresh)).Access, auth.Read)
}
